"""The default method, without spaCy: many labels, roles, negatives and calibration."""

import gzip
import json
import random
import string
from dataclasses import replace

import numpy as np
import pytest
import torch

from spacy_fewshot import checkpoint
from spacy_fewshot.data.datasets import find_datasets
from spacy_fewshot.data.formats.inline import parse
from spacy_fewshot.data.words import split_text
from spacy_fewshot.methods.base import Task
from spacy_fewshot.methods.span_softmax import lexicon, prototypes
from spacy_fewshot.methods.span_softmax.method import SpanSoftmax
from spacy_fewshot.networks.spans import SpanGrid
from spacy_fewshot.pretraining import calibration
from spacy_fewshot.pretraining.trials import LENGTH_BONUSES, Outcome, Trial, as_sentence, trials_of


def examples(*marked):
    return [as_sentence(parse(text)) for text in marked]


@pytest.fixture(scope="module")
def method():
    return SpanSoftmax(checkpoint.load(checkpoint.SHIPPED))


def test_labels_beyond_the_fits_sample_are_learnt(method, monkeypatch):
    monkeypatch.setattr(prototypes, "FIT_WORDS", 30)
    monkeypatch.setattr(prototypes, "GRID_LOGITS", 40_000)
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=7)).title() for _ in range(20)]
    support = examples(*(f"We saw [{word}](T{i}) there today." for i, word in enumerate(words)))
    with torch.no_grad():
        state = method.fit(Task(support, {f"T{i}": f"t {i}" for i in range(20)}, tune_steps=0))
        best = [int(method.span_scores(state, s, 2, 3).argmax()) for s in support]
    assert best == list(range(20))


@pytest.mark.slow
@torch.no_grad()
def test_each_of_many_labels_is_found_in_its_example(method):
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=7)).title() for _ in range(150)]
    support = examples(*(f"We saw [{word}](T{i}) there today." for i, word in enumerate(words)))
    state = method.fit(Task(support, {f"T{i}": f"t {i}" for i in range(150)}, tune_steps=0))
    found = method.predict(state, support, method.threshold)
    assert sum([x[:3] for x in spans] == [(2, 3, i)] for i, spans in enumerate(found)) > 142


def test_words_that_are_also_unmarked_earn_no_bonus(tiny_network):
    support = examples("the law of [Ohio](A) or [Utah](A)", "a firm in Ohio")
    known, _ = lexicon.build(support, ["A"], tiny_network().encoder)
    assert known[0].tolist() == [lexicon._hash(["utah"])]


def test_neighbours_stay_inside_their_sentence():
    values = torch.arange(1.0, 6)[:, None]
    before, after = SpanGrid([2, 3], 2, values.device).neighbours(values, values)
    assert (before[:, 0].tolist(), after[:, 0].tolist()) == ([0, 1, 0, 3, 4], [2, 0, 4, 5, 0])


@torch.no_grad()
def test_a_refit_learns_a_correction_and_a_new_label(method):
    support = examples("Take [aspirin](DRUG) daily.")
    state = method.fit(Task(support, {"DRUG": "drug"}, tune_steps=0))
    more = examples("He takes vitamins in [Leeds](CITY).")
    new = method.refit(state, Task([*support, *more], {"CITY": "city", "DRUG": "drug"}))
    before, after = (method.span_scores(x, more[0], 2, 3)[-1] for x in (state, new))
    assert after < 0.7 * before
    assert method.span_scores(new, split_text("We live in Oslo.").sentence, 3, 4)[0] > 0.5


def test_calibration_finds_the_bias_that_separates_right_from_wrong(tmp_path):
    logits, right = np.linspace(0, -7, 40)[:, None], np.arange(40) < 20
    count = len(LENGTH_BONUSES)
    outcome = Outcome([logits] * count, [right] * count, [0 * right] * count, 0, 20, [1.0], True)
    results = {Trial(tmp_path, "5"): Outcome.from_bytes(outcome.to_bytes())}
    assert calibration.score(outcome, 0.0, [1.0], 0.3)[0] < 50
    _, settings = calibration.fit_calibration(results, 0.3)
    assert min(calibration.scores_under(results, settings, 0.3).values()).f1 > 95


def test_calibration_gives_up_some_f1_for_fewer_false_alarms(tmp_path):
    """The less sure half of the spans is right half the time, so F1 alone would take it."""
    logits, count = np.linspace(4, -2, 200)[:, None], len(LENGTH_BONUSES)
    right = (np.arange(200) < 100) | (np.arange(200) % 2 == 0)
    texts = np.arange(200) * ~right
    outcome = Outcome([logits] * count, [right] * count, [texts] * count, 50, 150, [1.0], True)
    alarms = {}
    for kind in ("5", "one-label"):
        results = {Trial(tmp_path, kind): Outcome.from_bytes(outcome.to_bytes())}
        _, settings = calibration.fit_calibration(results, 0.3)
        [score] = calibration.scores_under(results, settings, 0.3).values()
        alarms[kind] = score.false_alarms
    assert alarms["5"] > 30 and alarms["one-label"] < alarms["5"] / 2


@pytest.mark.slow
def test_calibrate_writes_its_choices_into_the_checkpoint(tiny_network, tmp_path):
    rows = [parse(f"We met [Ann{i}](NAME) in room {i}.").to_json() for i in range(6)]
    (data := tmp_path / "data/people").mkdir(parents=True)
    for part in ("train", "dev"):
        lines = "\n".join(map(json.dumps, rows))
        (data / f"{part}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    (data / "supports.json").write_text('{"5": [[0, 1, 2, 3, 4]]}')
    checkpoint.save(tiny_network(raw_text=True, by_sentence=False), tmp_path / "source")
    trials = list(trials_of(find_datasets(data, "dev"), 1))
    search = {"tune_steps": [1], "example_bonus": [-50, 3]}
    calibration.calibrate(tmp_path / "source", trials, tmp_path / "out", search)
    before, after = (checkpoint.load(tmp_path / x).settings for x in ("source", "out/checkpoint"))
    assert len(after.tuned_calibration) > 1
    chosen = {x: getattr(after, x) for x in ("tuned_calibration", "length_bonus")}
    assert after == replace(before, tune_steps=1, example_bonus=3, **chosen)
