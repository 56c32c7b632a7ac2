import gzip
import json
import random
import shutil
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, build

from benchmarks import papers
from benchmarks.remembering import sentences_remembered
from benchmarks.stages import LOG, Stages
from benchmarks.thresholds import THRESHOLDS, best_threshold
from spacy_fewshot.data.sampling import EpisodeSampler
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.papers.protocols import count_episodes, summarise
from spacy_fewshot.workbench.conversion import labelled_sentences


@pytest.fixture
def stages(tmp_path, monkeypatch):
    """Training only leaves a log, whose dev score is highest at an unknown share of 0.25."""

    def train(command, check):
        options = dict(option[2:].split("=", 1) for option in command[5:])
        share = next((v for k, v in options.items() if k.endswith("unknown_share")), None)
        row = {"step": 1, "losses": {}, "score": 0.9 if share == "0.25" else 0.5}
        Path(options["output"]).mkdir()
        (Path(options["output"]) / LOG).write_text(json.dumps(row))

    monkeypatch.setattr("benchmarks.stages.subprocess.run", train)
    monkeypatch.setattr("benchmarks.stages.sample_episodes", lambda _, to, *__: to.mkdir())
    (tmp_path / "inter").mkdir()
    (tmp_path / "labels.json").write_text("{}")
    for name in ("train", "dev", "episodes_5_1"):
        (tmp_path / f"inter/{name}.jsonl.gz").write_bytes(gzip.compress(b""))
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    return Stages(tmp_path, tmp_path / "runs", tmp_path / "configs", "an encoder", 10)


def test_a_stage_is_reused_only_by_the_same_run(stages):
    first = stages.trained("inter", "student")
    assert replace(stages, configs=ROOT / "configs", gpu_id=0).trained("inter", "student") == first
    changes = [{"encoder": "another"}, {"steps": 11}, {"configs": ROOT / "configs/bert-base"}]
    others = [replace(stages, **change).trained("inter", "student") for change in changes]
    teacher = stages.configs / "teacher.cfg"
    teacher.write_text(teacher.read_text().replace("dropout = 0.0", "dropout = 0.1"))
    models = {first, *others, stages.trained("inter", "student")}
    assert len(models) == 5 and all(model.with_name(LOG).exists() for model in models)


def test_an_ablation_is_chosen_on_dev_paired_and_not_reused_by_another_run(stages, monkeypatch):
    scored = []

    def count_episodes(recognizer, _):
        scored.append(recognizer.parent.name.split("-")[0])
        return [Counter(hits=3 if "unknown" in scored[-1] else 2, found=4, gold=4)] * 2

    monkeypatch.setattr(papers, "assemble", lambda recognizer, *_, **__: recognizer)
    monkeypatch.setattr(papers, "count_episodes", count_episodes)
    monkeypatch.setattr(papers, "sentences_remembered", nullcontext)
    results = stages.data / "results.jsonl"
    options = dict(configs=stages.configs, systems="partly_unknown", modes="inter")
    for steps in (10, 10, 20):
        papers.few_nerd(stages.data, stages.runs, results, steps=steps, **options)
    assert scored == ["unknown_25", "teacher"] * 2
    rows = papers.Results(results).rows(system="partly_unknown")
    assert [(row["against"], row["difference"]) for row in rows] == [("no_soft", 25)] * 2


@pytest.mark.slow
def test_the_default_method_trains_and_takes_its_threshold_from_dev(
    tiny_encoder, tmp_path, monkeypatch
):
    (tmp_path / "inter").mkdir()
    (tmp_path / "labels.json").write_text("{}")
    rows = ({"words": ["a", f"w{i}"], "ents": [[1, 2, f"type {i % 10}"]]} for i in range(200))
    sentences = gzip.compress("\n".join(map(json.dumps, rows)).encode())
    for name in ("train", "dev", "test"):
        (tmp_path / f"inter/{name}.jsonl.gz").write_bytes(sentences)
    episode = {"support": [0, 1], "query": [10, 11], "types": ["type 0", "type 1"]}
    source = tmp_path / "inter/episodes_5_1.jsonl.gz"
    source.write_bytes(gzip.compress(json.dumps(episode).encode()))
    stages = Stages(tmp_path, tmp_path / "runs", ROOT / "configs", tiny_encoder, 2, dev_episodes=2)
    monkeypatch.setattr("benchmarks.thresholds.THRESHOLDS", (0.999, 0.01))
    _, [counts] = papers._counts(stages, papers.SYSTEMS["span_softmax"], "inter", 5, 1, 1)
    assert counts["gold"] == 2 and counts["found"] > 0


@pytest.fixture(scope="module")
def episodes():
    sampler = EpisodeSampler(labelled_sentences(ROOT / "assets/sample/train.txt"), 3, 1)
    return [sampler.episode(random.Random(seed)) for seed in range(4)]


def test_remembered_sentences_are_read_once_and_change_no_count(episodes, monkeypatch):
    nlp, encode, read = build(examples=None), Encoder.encode, []
    expected = count_episodes(nlp, episodes)
    assert sum(row["hits"] for row in expected)
    monkeypatch.setattr(Encoder, "encode", lambda *x: read.append(x) or encode(*x))
    with sentences_remembered(nlp):
        assert count_episodes(nlp, episodes) == expected
        read.clear()
        assert count_episodes(nlp, episodes) == expected and not read
    assert count_episodes(nlp, episodes) == expected and read


def test_one_pass_finds_the_threshold_that_trying_each_would(episodes):
    nlp, scores = build(examples=None), {}
    with sentences_remembered(nlp):
        for threshold in THRESHOLDS:
            with nlp.get_pipe("prompt_protonet").using_threshold(threshold):
                scores[threshold] = summarise(count_episodes(nlp, episodes))["f1"]
        assert scores[best_threshold(nlp, episodes)] == max(scores.values()) > min(scores.values())


def test_pairing_shows_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    hits, gains = rng.integers(0, 10, 100), rng.random(100) < 0.1
    ours, theirs = ([Counter(hits=x, found=10, gold=10) for x in y] for y in (hits + gains, hits))
    assert summarise(ours)["f1_interval"][0] < summarise(theirs)["f1"]
    paired = papers.paired_difference(ours, theirs + theirs)
    assert paired["paired_episodes"] == 100
    assert paired["difference"] == pytest.approx(10 * gains.mean())
    margin = 1.96 * 10 * gains.std() / 100**0.5
    expected = [paired["difference"] - margin, paired["difference"] + margin]
    assert paired["difference_interval"] == pytest.approx(expected, abs=0.15)
    assert paired["difference_interval"][0] > 0
