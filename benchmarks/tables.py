"""Rewrite the docs' tables and the accuracy picture from the files in `benchmarks/results/`.

A table stands between `<!-- table: NAME -->` and `<!-- end -->`.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

from .accuracy import THRESHOLDS
from .paper_tables import ablations, bert_base, few_nerd, span_f1, transfer
from .results import ROOT, Results, Row, table

ACCURACY, WORKBENCH = (
    Results(ROOT / f"benchmarks/results/{name}.jsonl") for name in ("accuracy", "workbench")
)
GROUPS = ("the seven", "the six")
OURS = "prompt_protonet"
SHOTS = {"0": "names alone", "1": "1 shot", "5": "5 shots", "20": "20 shots"}


def runs(system: str, setting: str, **where: Any) -> list[list[Row]]:
    """For each domain, its runs."""
    rows = ACCURACY.rows(system=system, setting=setting, split="test", checkpoint=None, **where)
    return [row["runs"] for row in rows if row["runs"]]


def score(system: str, setting: str, field: str = "f1", **where: Any) -> float | None:
    found = runs(system, setting, **where)
    return mean(mean(run[field] for run in domain) for domain in found) if found else None


def domains() -> str:
    columns = [
        *((OURS, shots) for shots in SHOTS),
        *((x, "5") for x in ("two_pipes", "proml_tagger", "ner", "entity_ruler")),
    ]
    rows = []
    for group in (*GROUPS, "not English"):
        for name in (row["domain"] for row in ACCURACY.rows(system=OURS, setting="5", group=group)):
            rows.append([name, *(score(*column, domain=name) for column in columns)])
        if group in GROUPS:
            rows.append([f"**{group}**", *(score(*column, group=group) for column in columns)])
    return table(
        ["domain", *SHOTS.values(), "two pipes", "`proml_tagger`", "`ner`", "`entity_ruler`"], rows
    )


def conditions() -> str:
    named = {
        "5 shots, labels named `T1`, `T2`, …": (OURS, "opaque"),
        "5 shots, lower-cased test text": (OURS, "lower"),
        "100 random sentences": (OURS, "n100"),
        "100 random sentences, spaCy's `ner`": ("ner", "n100"),
        "1,000 random sentences": (OURS, "n1000"),
        "1,000 random sentences, spaCy's `ner`": ("ner", "n1000"),
    }
    rows = ([x, *(score(*key, group=g) for g in GROUPS)] for x, key in named.items() if runs(*key))
    return table(["F1", *GROUPS], rows)


def one_label() -> str:
    rows = []
    for group in GROUPS:
        tasks = [run for domain in runs(OURS, "one-label", group=group) for run in domain]
        alarms = sum(task["false_alarms"] for task in tasks) / sum(task["empty"] for task in tasks)
        rows.append([group, len(tasks), mean(task["f1"] for task in tasks), f"{alarms:.1%}"])
    return table(
        ["domains", "labels", "mean F1", "sentences without the label that get an entity"], rows
    )


def calibration() -> str:
    rows = []
    for group in GROUPS:
        tasks = [run for domain in runs(OURS, "5", group=group) for run in domain]
        curve = [mean(x) for x in zip(*(task["f1_by_threshold"] for task in tasks), strict=True)]
        gap = mean(max(task["f1_by_threshold"]) - task["f1"] for task in tasks)
        error = mean(task["calibration_error"] for task in tasks)
        rows.append([group, f"{error:.3f}", str(THRESHOLDS[curve.index(max(curve))]), gap])
    return table(
        [
            "domains",
            "calibration error",
            "best single threshold",
            "F1 lost to each run's best threshold",
        ],
        rows,
    )


def workbench() -> str:
    rows = []
    for task in dict.fromkeys(row["task"] for row in WORKBENCH.rows()):
        found = WORKBENCH.rows(task=task)
        fields = [key for key, value in found[0].items() if isinstance(value, float)]
        figures = ", ".join(f"{key} {mean(row[key] for row in found):.1f}" for key in fields)
        if task == "cross_validation":
            close = sum(abs(row["estimate"] - row["test"]) <= 10 for row in found)
            figures += f"; within 10 on {close} domains"
        rows.append([f"`{task}`", len(found) if "domain" in found[0] else None, figures])
    return table(["task", "domains", "mean"], rows)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def speed() -> str:
    figures = json.loads((ROOT / "benchmarks/results/speed.json").read_text())
    fp32, int8 = (figures[f"baseline {kind}, words/s"] for kind in ("fp32", "int8"))
    rows = []
    for name, value in figures.items():
        ratios = [value / fp32, value / int8] if name.endswith("words/s") else [None, None]
        rows.append([name, _figure(value), *ratios])
    return table(["what", "measured", "times the fp32 baseline", "times the int8 baseline"], rows)


def gpu() -> str:
    figures = json.loads((ROOT / "benchmarks/results/speed_gpu.json").read_text())
    return table(["what", "measured"], ([name, _figure(x)] for name, x in figures.items()))


TABLES: dict[str, Callable[[], str]] = {
    make.__name__: make
    for make in (domains, conditions, one_label, calibration, workbench, speed, gpu)
    + (few_nerd, span_f1, ablations, bert_base, transfer)
}


def draw_curve(path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for group, colour in zip(GROUPS, ("#0072b2", "#d55e00"), strict=True):
        curve = [score(OURS, shots, group=group) for shots in SHOTS]
        axes.plot(list(SHOTS.values()), curve, "o-", color=colour, label=group)
    for name, height in [("GLiNER-S", 52.7), ("GLiNER-L", 60.9), ("GNER-T5-xxl", 69.1)]:
        axes.axhline(height, color="grey", linewidth=0.7, linestyle=":")
        axes.text(
            -0.13, height + 0.5, f"{name}: the seven, names alone, quoted", color="grey", size=7
        )
    axes.set(ylabel="mean F1", title="prompt_protonet")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    for page in (ROOT / "docs").glob("*.md"):
        text = re.sub(
            r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)",
            lambda match: f"{match[1]}{TABLES[match[2]]()}\n{match[3]}",
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        page.write_text(text, encoding="utf-8")
    draw_curve(ROOT / "docs/accuracy.png")
