"""The tables of docs/papers.md. Quoted figures are from the two papers' own tables."""

from itertools import product
from typing import Any

from .results import ROOT, Results, table

PAPERS = Results(ROOT / "benchmarks/results/papers.jsonl")
CELLS = list(product(("inter", "intra"), (5, 10), (1, 5)))
HEADER = [f"{mode.upper()} {ways}-way {shots}-shot" for mode, ways, shots in CELLS]
PUBLISHED = {
    "NNShot": (47.24, 55.64, 38.87, 49.57, 25.78, 36.18, 18.27, 27.38),
    "CONTaiNER": (55.95, 61.83, 48.35, 57.12, 40.43, 53.70, 33.84, 47.49),
    "Ji and Kong": (68.20, 72.86, 64.72, 68.62, 56.35, 65.22, 50.51, 58.35),
    "ProML": (68.23, 75.30, None, None, 56.49, 68.12, None, None),
}
ABLATIONS = {
    "three_stage": "three stages",
    "no_soft": "no soft labels (the teacher, tuned)",
    "no_prompt": "no prompt",
    "neither": "neither",
    "doubled": "doubled teacher logits",
    "partly_unknown": "the teacher, with unmarked spans partly unknown",
    "untuned": "no support tuning",
    "untuned_no_soft": "no support tuning, no soft labels",
    "gold_spans": "Prompt-ProtoNet on gold spans",
    "gold_spans_no_prompt": "ProtoNet on gold spans",
    "proml": "ProML: A+B",
    "plain": "plain",
    "a": "A",
    "b": "B",
    "plain_b": "plain+B",
    "one_neighbour": "A+B, one neighbour",
}


def _row(system: str, mode: str, ways: int, shots: int) -> dict[str, Any]:
    return next(iter(PAPERS.rows(system=system, data=mode, ways=ways, shots=shots)), {})


def _with_interval(row: dict[str, Any]) -> str | None:
    return "{:.1f} ({:.1f}–{:.1f})".format(row["f1"], *row["f1_interval"]) if row else None


def few_nerd() -> str:
    titles = {
        "three_stage": "**our three stages**",
        "proml": "**our ProML**",
        "span_softmax": "**our default method**",
        "span_softmax_tuned": "**with support tuning**",
    }
    ours = {system: title for system, title in titles.items() if PAPERS.rows(system=system)}
    rows = [
        [
            title,
            *(_with_interval(_row(system, *cell)) for system in ours),
            *(figures[i] for figures in PUBLISHED.values()),
        ]
        for i, (title, cell) in enumerate(zip(HEADER, CELLS, strict=True))
    ]
    return table(["episodes", *ours.values(), *PUBLISHED], rows)


def _errors(row: dict[str, Any]) -> list[float | None]:
    return [row.get(field) for field in ("span_f1", "wrong_span", "wrong_type")]


def span_f1() -> str:
    rows = (
        [title, *_errors(_row("three_stage", *cell)), *_errors(_row("proml", *cell))[1:]]
        for title, cell in zip(HEADER, CELLS, strict=True)
    )
    errors = ["wrong span, %", "wrong type, %"]
    return table(
        ["episodes", "three stages: span F1", *errors, f"ProML: {errors[0]}", errors[1]], rows
    )


def ablations() -> str:
    rows = (
        [title, row["episodes"], _with_interval(row), *_errors(row)]
        for system, title in ABLATIONS.items()
        for row in PAPERS.rows(system=system, data="inter", ways=5, shots=1)
    )
    return table(["system", "episodes", "F1", "span F1", "wrong span, %", "wrong type, %"], rows)
