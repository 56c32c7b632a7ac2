"""The tables of docs/speed.md. A figure that has not been measured leaves its cell empty."""

import json

from .results import ROOT, table

BASELINE = "GLiNER-small's architecture"
SYSTEMS = (
    "prompt_protonet",
    BASELINE,
    f"{BASELINE} in int8",
    "Ettin-32M bi-encoder",
    "en_core_web_sm's ner",
)


def _figures(name: str) -> dict[str, float]:
    return json.loads((ROOT / f"benchmarks/results/{name}.json").read_text())


def _cell(value: float | None) -> str | None:
    if value is None:
        return None
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def speed() -> str:
    figures, rows = _figures("speed"), []
    for system in SYSTEMS:
        cells: list[float | None] = []
        for mode in ("", "AVX2: "):
            own, baseline = (figures.get(f"{mode}{x}, words/s") for x in (system, BASELINE))
            ratio = own / baseline if own and baseline else None
            cells += [own, ratio, figures.get(f"{mode}{system}, one text, ms")]
        rows.append([system, *map(_cell, cells)])
    columns = ["words/s", "times the baseline", "one text, ms"]
    return table(["system", *columns, *(f"AVX2: {x}" for x in columns)], rows)


def waiting() -> str:
    """All that `speed` does not show."""
    others = [
        [name, _cell(value)]
        for name, value in _figures("speed").items()
        if not name.removeprefix("AVX2: ").startswith(SYSTEMS)
    ]
    return table(["what", "measured"], others)


def _listed(name: str) -> str:
    return table(["what", "measured"], ([x, _cell(y)] for x, y in _figures(name).items()))


def teaching_times() -> str:
    return _listed("speed_teaching")


def gpu() -> str:
    return _listed("speed_gpu")
