"""The tables of docs/accuracy.md. A column that has not been run is left out."""

from statistics import mean
from typing import Any

from .results import ROOT, Results, Row, table
from .scoring import CROSSNER_MIT, DOCUMENTS, GROUPS, LANGUAGES, OTHER

ACCURACY, WORKBENCH = (
    Results(ROOT / f"benchmarks/results/{name}.jsonl") for name in ("accuracy", "workbench")
)
OURS = "prompt_protonet"
SHOTS = {"0": "names alone", "1": "1 shot", "5": "5 shots", "20": "20 shots"}
Column = tuple[str, str, str | None]  # a system, a setting and a checkpoint


def runs(system: str, setting: str, checkpoint: str | None = None, **where: Any) -> list[list[Row]]:
    """For each dataset, its runs."""
    key = {"system": system, "setting": setting, "checkpoint": checkpoint, "split": "test"}
    return [row["runs"] for row in ACCURACY.rows(**key, **where) if row["runs"]]


def score(column: Column, sets: int | None = None, **where: Any) -> float | None:
    """The mean over datasets, each on its first support `sets`."""
    found = runs(*column, **where)
    return mean(mean(run["f1"] for run in dataset[:sets]) for dataset in found) if found else None


def _by_dataset(
    groups: tuple[str, ...], columns: dict[str, Column], sets: int | None = None
) -> str:
    columns = {title: x for title, x in columns.items() if runs(*x, group=groups[0])}
    rows = []
    for group in groups:
        found = ACCURACY.rows(system=OURS, setting="5", group=group, checkpoint=None)
        for name in sorted(row["domain"] for row in found):
            rows.append([name, *(score(x, sets, domain=name) for x in columns.values())])
        rows.append([f"**{group}**", *(score(x, sets, group=group) for x in columns.values())])
    return table(["dataset", *columns], rows)


def sentences() -> str:
    columns: dict[str, Column] = {title: (OURS, shots, None) for shots, title in SHOTS.items()}
    columns |= {f"`{x}`": (x, "5", None) for x in ("proml_tagger", "ner", "entity_ruler")}
    return _by_dataset((CROSSNER_MIT, OTHER), columns)


def documents() -> str:
    columns = {f"`{x}`": (x, "5", None) for x in (OURS, "entity_ruler")}
    return _by_dataset((DOCUMENTS,), dict(columns))


def languages() -> str:
    return _by_dataset((LANGUAGES,), {f"`{OURS}`": (OURS, "5", None)})


def language_variants() -> str:
    columns: dict[str, Column] = {
        "multilingual model": (OURS, "5", None),
        "with translated label names": (OURS, "translated", None),
        "with the whole vocabulary": (OURS, "5", "unpruned"),
        "English model": (OURS, "5", "english"),
    }
    return _by_dataset((LANGUAGES,), columns, sets=1)


def english_by_model() -> str:
    columns: dict[str, Column] = {
        "English model": (OURS, "5", None),
        "multilingual model": (OURS, "5", "multilingual"),
    }
    return _by_dataset((CROSSNER_MIT,), columns, sets=1)


def _lost_to_threshold(tasks: list[Row]) -> float:
    return mean(max(task["f1_by_threshold"]) - task["f1"] for task in tasks)


def one_label() -> str:
    rows = []
    for group in (CROSSNER_MIT, OTHER):
        if tasks := [run for dataset in runs(OURS, "one-label", group=group) for run in dataset]:
            alarms = sum(x["false_alarms"] for x in tasks) / sum(x["empty"] for x in tasks)
            f1 = mean(task["f1"] for task in tasks)
            rows.append([group, len(tasks), f1, f"{alarms:.1%}", _lost_to_threshold(tasks)])
    header = ["sentences without the label that get an entity", "F1 lost to the best threshold"]
    return table(["datasets", "labels", "mean F1", *header], rows)


def calibration() -> str:
    rows = []
    for group in GROUPS:
        if tasks := [run for dataset in runs(OURS, "5", group=group) for run in dataset]:
            error = mean(task["calibration_error"] for task in tasks)
            rows.append([group, f"{error:.2f}", _lost_to_threshold(tasks)])
    return table(["datasets", "calibration error", "F1 lost to the best threshold"], rows)


def unlabelled() -> str:
    """Each run is compared with the run on the same support set, the first."""
    rows = []
    for group in (DOCUMENTS, CROSSNER_MIT, OTHER):
        pairs = [
            [score((OURS, x, None), sets=1, domain=row["domain"]) for x in ("5", "unlabelled")]
            for row in ACCURACY.rows(system=OURS, setting="unlabelled", group=group)
        ]
        without, learnt = map(mean, zip(*pairs, strict=True))
        gains = [after - before for before, after in pairs]
        rows.append([group, without, learnt, learnt - without, min(gains), max(gains)])
    header = ["without", "with `unlabelled`", "mean gain", "least gain", "greatest gain"]
    return table(["datasets", *header], rows)


def plain_cases() -> str:
    rows = [[x["plain"], x["right"], x["cases"]] for x in ACCURACY.rows() if "plain" in x]
    total = ["**all**", *(sum(row[i] for row in rows) for i in (1, 2))]
    return table(["kind", "right", "cases"], [*rows, total])


def by_value() -> str:
    rows = (
        [row["domain"], row["values"], score((OURS, "5", None), domain=row["domain"])]
        for row in WORKBENCH.rows(task="by_value")
    )
    return table(["dataset", "F1 by value", "F1 with offsets"], rows)
