import gzip
import json
import random
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from conftest import ROOT, build
from filelock import FileLock
from torch.nn.utils import parameters_to_vector

from benchmarks import papers
from benchmarks.few_nerd import scoring, training
from benchmarks.few_nerd.episodes import Mode
from benchmarks.few_nerd.guesses import GUESS, Cutoffs, best_cutoffs, count, guess
from benchmarks.few_nerd.noun_types import Typed
from benchmarks.few_nerd.remembering import remember_sentences
from benchmarks.few_nerd.sharing import make_once
from benchmarks.few_nerd.stages import STAGES, Stages
from benchmarks.few_nerd.systems import ALL
from spacy_fewshot import checkpoint
from spacy_fewshot.data.sampling import EpisodeSampler
from spacy_fewshot.data.types import Episode, Mention, Sentence
from spacy_fewshot.methods.choice import method_for
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.papers.protocols import count_episodes, summarise
from spacy_fewshot.papers.systems import assemble
from spacy_fewshot.workbench.conversion import labelled_sentences

CONFIGS = ROOT / "configs"


@pytest.fixture
def stages(tmp_path, tiny_encoder):
    (tmp_path / "inter").mkdir()
    (tmp_path / "labels.json").write_text("{}")
    rows = ({"words": ["a", f"w{i}"], "ents": [[1, 2, f"type {i % 10}"]]} for i in range(200))
    episode = {"support": [0, 1], "query": [10, 11], "types": ["type 0", "type 1"]}
    files = dict.fromkeys(("train", "dev", "test"), [*rows]) | {"episodes_5_1": [episode] * 3}
    for name, lines in files.items():
        text = "\n".join(map(json.dumps, lines))
        (tmp_path / f"inter/{name}.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    shutil.copytree(CONFIGS, tmp_path / "configs")
    mode = Mode(tmp_path, "inter")
    return Stages(mode, tmp_path / "runs", tmp_path / "configs", tiny_encoder, 2, dev_episodes=2)


@pytest.mark.parametrize("configs", [CONFIGS, CONFIGS / "bert-base"])
def test_every_stage_differs_from_the_others_and_serves_a_system(stages, configs):
    recipes = [replace(stages, configs=configs).recipe(name) for name in STAGES]
    assert all(recipes.count(recipe) == 1 for recipe in recipes)
    assert {x for system in ALL.values() for y in system.setups for x in y.stages} == set(STAGES)


def test_a_stage_is_reused_only_by_the_same_run(stages):
    first = stages.folder("student")
    assert replace(stages, configs=CONFIGS, device="cuda:0").folder("student") == first
    changes = [{"encoder": "another"}, {"steps": 11}, {"configs": CONFIGS / "bert-base"}]
    others = [replace(stages, **change).folder("student") for change in changes]
    teacher = stages.configs / "teacher.cfg"
    teacher.write_text(teacher.read_text().replace("hard = 1.0", "hard = 2.0"))
    assert len({first, *others, stages.folder("student")}) == 5


def test_work_that_another_process_holds_is_passed_over_and_made_if_that_one_fails(tmp_path):
    made, other = [], FileLock(tmp_path / "first.lock")
    other.acquire()

    def make(name):
        made.append(name)
        (tmp_path / name).touch()
        other.release()

    make_once({tmp_path / name: partial(make, name) for name in ("first", "second")})
    assert made == ["second", "first"]


def save_then_stop(*args, save=training.save_progress):
    save(*args)
    raise KeyboardInterrupt


def test_training_is_saved_between_evaluations(stages, monkeypatch):
    monkeypatch.setattr(training, "EVALUATIONS", 1)
    weights = f"{training.BEST}/{checkpoint.WEIGHTS}"
    whole, cut = stages.trained("teacher"), replace(stages, runs=stages.runs / "cut")
    monkeypatch.setattr(training, "SAVE_SECONDS", -1)
    monkeypatch.setattr(training, "save_progress", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        cut.trained("teacher")
    # A run that began again would be stopped again.
    assert (cut.trained("teacher") / weights).read_bytes() == (whole / weights).read_bytes()


def test_training_that_is_cut_off_resumes_and_keeps_the_best_on_dev(stages, monkeypatch):
    stages, steps, scores = replace(stages, steps=3), [], iter([1, 3, 2] * 2)

    def dev_score(network, *_):
        steps.append(checkpoint.to_files(network)[checkpoint.WEIGHTS])
        return next(scores)

    monkeypatch.setattr(training, "_dev_score", dev_score)
    monkeypatch.setattr(training, "SAVE_SECONDS", -1)
    whole, cut = stages.trained("teacher"), replace(stages, runs=stages.runs / "cut")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "save_progress", save_then_stop)
        cut.trained("teacher")
    resumed = cut.trained("teacher")
    assert steps[:3] == steps[3:] and len(set(steps)) == 3
    assert training.read_log(resumed) == training.read_log(whole)
    assert (resumed / training.BEST / checkpoint.WEIGHTS).read_bytes() == steps[1]


def test_a_variant_is_chosen_on_dev_paired_and_not_scored_twice(stages, monkeypatch):
    """Only the recognizer with an unknown share of 0.25 finds anything, and one of two in test."""
    calls = []

    def guessed(methods, episode, steps):
        calls.append(methods[0])
        label = list(episode.names).index(episode.query[0].mentions[0].label)
        return np.array([(1, 2, label, 1, 1, 0)] * (methods[0] == "unknown_25"), GUESS)

    monkeypatch.setattr(Stages, "trained", lambda _, name: name)
    monkeypatch.setattr(scoring, "guess", guessed)
    for name in ("load", "method_of", "remember_sentences"):
        monkeypatch.setattr(scoring, name, lambda first, *_: first)
    rows = [scoring.Scoring(stages, 3, 3).row("partly_unknown", (5, 1), True) for _ in range(2)]
    assert rows[0] == rows[1] and rows[0]["stages"] == ("unknown_25", "classifier")
    assert rows[0]["difference"] == pytest.approx(200 / 3)
    assert Counter(calls) == {"unknown_10": 2, "unknown_25": 5, "unknown_50": 2, "teacher": 5}


def test_cutoffs_are_chosen_on_dev_episodes_of_the_rows_own_size(stages, monkeypatch):
    """With more ways the right guess scores less, and only the right threshold parts the two."""

    def guessed(methods, episode, steps):
        label = list(episode.names).index(episode.query[0].mentions[0].label)
        right, wrong = (0.55, 0.45) if len(episode.names) < 10 else (0.27, 0.22)
        sizes.append(len(episode.names))
        return np.array([(1, 2, label, right, right, 0), (0, 1, label, wrong, wrong, 0)], GUESS)

    sizes = []
    monkeypatch.setattr(Stages, "trained", lambda _, name: name)
    monkeypatch.setattr(scoring, "_method", lambda *_: None)
    monkeypatch.setattr(scoring, "guess", guessed)
    shutil.copy(stages.mode.test_file((5, 1)), stages.mode.test_file((10, 1)))
    scored = scoring.Scoring(stages, 3, 3, choice_count=4)
    assert [scored.row("made_up", (x, 1), False)["threshold"] for x in (5, 10)] == [0.5, 0.25]
    assert sizes.count(5) == sizes.count(10) == 4


@pytest.mark.parametrize(
    "scores, tried, rate",
    [((50, 48, 60, 60), 2, 3e-5), ((50, 49.5, 52, 40), 4, 2e-4), ((50, 53, 51, 60), 3, 1e-4)],
)
def test_rates_of_tuning_are_tried_until_dev_falls(stages, monkeypatch, scores, tried, rate):
    remaining = iter(scores)
    monkeypatch.setattr(Stages, "trained", lambda _, name: name)
    monkeypatch.setattr(scoring, "_method", lambda *_, **__: None)
    monkeypatch.setattr(scoring, "guess", lambda *_: np.array([(1, 2, 0, 1, 1, 0)], GUESS))
    monkeypatch.setattr(scoring, "best_cutoffs", lambda *_: (next(remaining), Cutoffs()))
    row = scoring.Scoring(stages, 3, 3).row("three_stage", (5, 1), False)
    assert row["dev"] == scores[:tried] and row["span_tune_rate"] == rate


@pytest.fixture
def typings(monkeypatch):
    """Stands in for the language model. It lists how many sentences each call asked for."""

    def typed(sentences, finder, count):
        counts.append(count)
        return [Typed(i, 1, 2, {f"noun {i % 10}": 1.0}) for i in range(len(sentences))]

    counts = []
    monkeypatch.setattr(training, "type_mentions", typed)
    return counts


def test_mentions_are_typed_once_for_each_number_of_sentences(stages, typings):
    for name in ("more_nouns", "noun_types", "more_nouns"):
        shutil.rmtree(stages.trained(name))
    assert typings == [8000, 4000]


def test_mentions_that_another_worker_is_typing_are_awaited(stages, typings):
    finder = stages.trained("made_up")
    with ThreadPoolExecutor(1) as pool, FileLock(finder / "typed-5.lock"):
        waiting = pool.submit(training._noun_types, stages.mode, finder, 5, "cpu")
        with pytest.raises(TimeoutError):
            waiting.result(timeout=1)
        (finder / "typed-5.json").write_text(json.dumps([Typed(0, 1, 2, {"noun": 1.0})]))
    assert waiting.result() and typings == []


def test_set_ups_of_one_stage_read_a_sentence_once(stages, monkeypatch):
    folder, encode, read = stages.trained("b"), Encoder.encode, []
    monkeypatch.setattr(Encoder, "encode", lambda *x: read.append(x) or encode(*x))
    [episode], reads = stages.mode.test((5, 1), 1), []
    for neighbours in (1, 3, 8):
        guess([scoring._method(folder, "cpu", neighbours=neighbours)], episode)
        reads.append(len(read))
    assert reads == [2, 2, 2]


def test_noun_types_are_scored_as_the_mean_of_two_networks(stages, typings, monkeypatch):
    def guessed(methods, *_):
        scored.extend(method.network for method in methods)
        return np.array([], GUESS)

    stages, scored = replace(stages, batch=2), []
    monkeypatch.setattr(scoring, "guess", guessed)
    scoring.Scoring(stages, 3, 3).row("noun_types", (5, 1), False)
    [network] = set(scored)
    trained = (training.load(stages.trained(name), "cpu") for name in ("made_up", "noun_types"))
    first, second, mean = (parameters_to_vector(x.parameters()) for x in (*trained, network))
    assert not first.allclose(second) and mean.allclose((first + second) / 2, atol=1e-7)


@pytest.mark.slow
def test_the_command_trains_and_scores_in_several_processes(stages):
    results, systems = stages.runs / "results.jsonl", "untuned_no_soft,proml,span_softmax,made_up"
    options = dict(systems=systems, modes="inter", sizes="5-1", steps=1, tuned_count=1)
    options |= dict(configs=CONFIGS, encoder=stages.encoder, dev_count=2)
    for workers in (2, 1):
        papers.few_nerd(stages.mode.data, stages.runs, results, workers=workers, **options)
    rows = [row for row in papers.Results(results).rows() if "system" in row]
    assert sorted((row["system"], row["episodes"]) for row in rows) == [
        (name, 3) for name in sorted(systems.split(","))
    ]


@pytest.fixture(scope="module")
def episodes():
    sampler = EpisodeSampler(labelled_sentences(ROOT / "assets/sample/train.txt"), 3, 1)
    return [sampler.episode(random.Random(seed)) for seed in range(4)]


def assert_counted_alike(nlp, methods, episodes, cutoffs, steps=0):
    for episode, expected in zip(episodes, count_episodes(nlp, episodes), strict=True):
        counts = count(guess(methods, episode, steps), episode, cutoffs)
        assert {key: counts[key] for key in expected} == expected and counts["hits"]


@pytest.mark.parametrize("factory", ["prompt_protonet", "proml_tagger"])
def test_guesses_count_as_the_component_does(factory, episodes):
    nlp = build(factory, examples=None, threshold=0.4)
    assert_counted_alike(nlp, [nlp.get_pipe(factory).method], episodes, Cutoffs(0.4))


def test_guesses_count_as_the_three_stages_do(episodes, tmp_path):
    network = checkpoint.load(checkpoint.SHIPPED).trainable_copy()
    del network.joint
    network.settings = replace(network.settings, joint=False, radius=1000.0, span_threshold=0.3)
    checkpoint.save(network, tmp_path)
    methods = [method_for(head, network) for head in ("recognizer", "protonet")]
    radius = float(np.percentile(guess(methods, episodes[0], 2)["distance"], 90))
    nlp = assemble(tmp_path, tmp_path, tune_steps=2, settings={"radius": radius})
    assert_counted_alike(nlp, methods, episodes[:2], Cutoffs(0.3, radius), steps=2)


@pytest.mark.parametrize("head", ["protonet", "proml"])
def test_remembered_sentences_are_read_once_and_change_no_guess(head, episodes, monkeypatch):
    network = checkpoint.load(checkpoint.SHIPPED, prompt="plain", rho=0.5)
    renamed = replace(episodes[0], names=dict.fromkeys(episodes[0].names, "thing"))
    encode, read = Encoder.encode, []

    def guesses():
        method = method_for(head, network)
        return np.concatenate([guess([method], x) for x in [*episodes, renamed]])

    expected = guesses()
    monkeypatch.setattr(Encoder, "encode", lambda *x: read.append(x) or encode(*x))
    remember_sentences(network)
    assert len(expected) and guesses().tolist() == expected.tolist() and read
    read.clear()
    assert guesses().tolist() == expected.tolist() and not read


def test_cutoffs_drop_weak_guesses_and_far_ones():
    query = Sentence(tuple("abcd"), (Mention(0, 1, "X"), Mention(1, 2, "X")))
    episode = Episode([], [query], {"X": "x"})
    rows = [(0, 1, 0, 1, 0.9, 1), (1, 2, 0, 1, 0.5, 2), (2, 3, 0, 1, 0.3, 1), (3, 4, 0, 1, 0.9, 9)]
    score, (threshold, radius) = best_cutoffs([np.array(rows, GUESS)], [episode])
    assert score == 100 and 0.3 < threshold <= 0.5 and 2 <= radius < 9


def test_pairing_shows_a_difference_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    hits, gains = rng.integers(0, 10, 100), rng.random(100) < 0.1
    ours, theirs = ([Counter(hits=x, found=10, gold=10) for x in y] for y in (hits + gains, hits))
    assert summarise(ours)["f1_interval"][0] < summarise(theirs)["f1"]
    paired = scoring.paired_difference(ours, theirs + theirs)
    assert paired["paired_episodes"] == 100
    assert paired["difference"] == pytest.approx(10 * gains.mean())
    margin = 1.96 * 10 * gains.std() / 100**0.5
    expected = [paired["difference"] - margin, paired["difference"] + margin]
    assert paired["difference_interval"] == pytest.approx(expected, abs=0.15)
    assert paired["difference_interval"][0] > 0
