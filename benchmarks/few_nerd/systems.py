"""The systems that can be scored: the papers', ours, their ablations and the sweeps."""

from typing import Any, NamedTuple

from .guesses import Cutoffs
from .stages import ALPHAS, LAMBDAS, RHOS, SHARES

# The rates of support tuning that are tried on dev, in rising order.
RECOGNIZER_RATES, SPAN_SOFTMAX_RATES = (3e-5, 1e-4, 2e-4, 4e-4), (1e-4, 3e-4)


class Setup(NamedTuple):
    """Trained stages and how they are run. `settings` override the first stage's."""

    stages: tuple[str, ...]
    tuned: bool = False
    settings: dict[str, Any] = {}
    # Two stages become one network, and are not run one after the other.
    averaged: bool = False


class System(NamedTuple):
    # The best on dev is taken.
    setups: list[Setup]
    # The system that this one is compared with.
    against: str = ""
    # Without any, they are chosen on dev.
    cutoffs: Cutoffs | None = None

    @property
    def tuned(self) -> bool:
        return self.setups[0].tuned


def _one(*stages: str, against: str = "", cutoffs: Cutoffs | None = None) -> System:
    return System([Setup(stages)], against, cutoffs)


def _tuned(*stages: str, against: str = "") -> System:
    return System([Setup(stages, True, {"span_tune_rate": x}) for x in RECOGNIZER_RATES], against)


def _proml(stage: str, against: str = "") -> System:
    return System([Setup((stage,), False, {"neighbours": k}) for k in (1, 3, 8)], against)


SYSTEMS = {
    "three_stage": _tuned("student", "classifier"),
    "untuned": _one("student", "classifier", against="three_stage"),
    "proml": _proml("proml"),
    # Prompt B alone: the best of ProML's prompts and values of ρ on dev.
    "b": _proml("b", "proml"),
    "span_softmax": _one("span_softmax"),
    "made_up": _one("made_up", against="span_softmax"),
    "made_up_tuned": System(
        [Setup(("made_up",), True, {"tune_rate": x}) for x in SPAN_SOFTMAX_RATES], "made_up"
    ),
    "noun_types": System([Setup(("noun_types", "made_up"), averaged=True)], "made_up"),
    "more_nouns": System([Setup(("more_nouns", "made_up"), averaged=True)], "noun_types"),
}
ABLATIONS = {
    "three_stage_published": SYSTEMS["three_stage"]._replace(
        against="three_stage", cutoffs=Cutoffs(0.5)
    ),
    "no_soft": _tuned("teacher", "classifier", against="three_stage"),
    "untuned_no_soft": _one("teacher", "classifier", against="untuned"),
    "no_prompt": _one("student", "no_prompt", against="untuned"),
    "neither": _one("teacher", "no_prompt", against="untuned"),
    "doubled": _one("doubled", "classifier", against="untuned"),
    "partly_unknown": System(
        [Setup((f"unknown_{x}", "classifier")) for x in SHARES], "untuned_no_soft"
    ),
    "gold_spans": _one("classifier", cutoffs=Cutoffs()),
    "gold_spans_no_prompt": _one("no_prompt", against="gold_spans", cutoffs=Cutoffs()),
    "proml_published": System([Setup(("proml",), False, {"neighbours": 1})], "proml", Cutoffs()),
    **{name: _proml(name, "proml") for name in ("plain", "a", "plain_b")},
}
SWEEPS = {
    **{f"lambda_{x}": _one(f"lambda_{x}", "classifier", against="untuned") for x in LAMBDAS},
    **{f"alpha_{x}": _one(f"alpha_{x}", against="gold_spans", cutoffs=Cutoffs()) for x in ALPHAS},
    **{f"rho_{x}": _proml(f"rho_{x}", "proml") for x in RHOS},
}
ALL = SYSTEMS | ABLATIONS | SWEEPS
