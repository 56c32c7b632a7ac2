"""The tables of docs/papers.md. Quoted figures are from the two papers' own tables."""

from itertools import product
from typing import Any

from spacy_fewshot.pretraining.start import ENCODER

from .few_nerd.stages import ALPHAS, LAMBDAS, RHOS
from .results import ROOT, Results, table

PAPERS = Results(ROOT / "benchmarks/results/papers.jsonl")
CELLS = list(product(("inter", "intra"), (5, 10), (1, 5)))
HEADER = [f"{mode.upper()} {ways}-way {shots}-shot" for mode, ways, shots in CELLS]
# The encoders of the main table and of the paired ablations.
MAIN, PAIRED = ENCODER, "sentence-transformers/all-MiniLM-L6-v2"
BASE, BERT = "intfloat/e5-base-v2", "google-bert/bert-base-uncased"
# The steps of the default method's runs.
LONG, SHORT = {"inter": 1000, "intra": 1000}, {"inter": 500, "intra": 300}
# What a cell's figure is marked with, by its number of episodes.
MARKS = {5000: "", 500: "†", 100: "‡"}
OURS: dict[str, dict[str, Any]] = {
    "three stages, BERT-base": {"system": "three_stage", "encoder": BERT},
    "ProML A+B, BERT-base": {"system": "proml", "encoder": BERT},
    "three stages": {"system": "three_stage"},
    "ProML A+B": {"system": "proml"},
    "ProML B": {"system": "b"},
    "default method": {"system": "span_softmax"},
    "with made-up types": {"system": "made_up", "steps": LONG},
    "made-up types, short run": {"system": "made_up", "steps": SHORT},
    "noun types, short run": {"system": "noun_types", "steps": SHORT},
    "made-up types, short run, e5-base-v2": {"system": "made_up", "encoder": BASE},
    "noun types, short run, e5-base-v2": {"system": "noun_types", "encoder": BASE},
    "more noun types, e5-base-v2": {"system": "more_nouns", "encoder": BASE},
}
ERRORS_OF = ("three stages, BERT-base", "three stages", "ProML A+B, BERT-base")
PUBLISHED = {
    "NNShot": (47.24, 55.64, 38.87, 49.57, 25.78, 36.18, 18.27, 27.38),
    "CONTaiNER": (55.95, 61.83, 48.35, 57.12, 40.43, 53.70, 33.84, 47.49),
    "DecomposedMetaNER": (64.75, 71.49, 58.65, 68.11, 49.48, 62.92, 42.84, 57.31),
    "Ji and Kong": (68.20, 72.86, 64.72, 68.62, 56.35, 65.22, 50.51, 58.35),
    "ProML": (68.23, 75.30, None, None, 56.49, 68.12, None, None),
}
TITLES = {
    "three_stage": "tuned",
    "untuned": "untuned",
    "untuned_no_soft": "no soft labels",
    "doubled": "doubled teacher logits",
    "partly_unknown": "no soft labels, unmarked spans partly unknown",
    "no_prompt": "no prompt",
    "neither": "no soft labels, no prompt",
    **{f"lambda_{x}": f"λ = {x / 100}" for x in LAMBDAS},
    "gold_spans": "gold spans",
    "gold_spans_no_prompt": "gold spans, no prompt",
    **{f"alpha_{x}": f"gold spans, α = {x / 100}" for x in ALPHAS},
    "proml": "ProML A+B",
    "plain": "ProML plain",
    "a": "ProML A",
    "b": "ProML B",
    "plain_b": "ProML plain+B",
    "proml_published": "ProML A+B, one neighbour and no threshold",
    **{f"rho_{x}": f"ProML, ρ = {x / 100}" for x in RHOS},
}


def _row(
    system: str, mode: str, ways: int, shots: int, encoder: str = MAIN, **key: Any
) -> dict[str, Any]:
    """The latest, if there is any."""
    rows = PAPERS.rows(system=system, data=mode, ways=ways, shots=shots, encoder=encoder, **key)
    return rows[-1] if rows else {}


def _with_margin(row: dict[str, Any]) -> str | None:
    if not row:
        return None
    low, high = row["f1_interval"]
    mark = MARKS.get(row["episodes"], f" ({row['episodes']} episodes)")
    return f"{row['f1']:.1f} ±{(high - low) / 2:.1f}{mark}"


def _ours(title: str, mode: str, ways: int, shots: int) -> dict[str, Any]:
    key = OURS[title]
    steps = {"steps": key["steps"][mode]} if "steps" in key else {}
    return _row(mode=mode, ways=ways, shots=shots, **key | steps)


def few_nerd() -> str:
    measured = (
        [f"**{title}**", *(_with_margin(_ours(title, *cell)) for cell in CELLS)] for title in OURS
    )
    quoted = ([f"{title}, quoted", *figures] for title, figures in PUBLISHED.items())
    return table(["system", *HEADER], [*measured, *quoted])


def few_nerd_errors() -> str:
    rows = (
        [title, cell_title, row["span_f1"], row["wrong_span"], row["wrong_type"]]
        for title, (cell_title, cell) in product(ERRORS_OF, zip(HEADER, CELLS, strict=True))
        if cell[1] == 5 and (row := _ours(title, *cell))
    )
    return table(["system", "episodes", "span F1", "wrong span, %", "wrong type, %"], rows)


def _difference(row: dict[str, Any]) -> list[str | None]:
    if "against" not in row:
        return [None, None]
    figures = (round(x, 1) or 0.0 for x in (row["difference"], *row["difference_interval"]))
    return [TITLES[row["against"]], "{:+.1f} ({:+.1f} to {:+.1f})".format(*figures)]


def paired_ablations() -> str:
    rows = (
        [mode.upper(), title, row["episodes"], row["f1"], *_difference(row)]
        for mode, (system, title) in product(("inter", "intra"), TITLES.items())
        if (row := _row(system, mode, 5, 1, PAIRED))
    )
    return table(["mode", "system", "episodes", "F1", "against", "difference"], rows)
