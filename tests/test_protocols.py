import json
import random
from collections import Counter
from dataclasses import replace

import pytest
import spacy
import torch
from conftest import ROOT, build, found
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics import f1_score
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_fewshot.checkpoint import save
from spacy_fewshot.cli.papers import app
from spacy_fewshot.data.episode_files import read_episodes
from spacy_fewshot.data.sampling import EpisodeSampler, select_labels
from spacy_fewshot.data.tags import tags_to_mentions
from spacy_fewshot.data.types import Mention, Sentence, labels_of
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.base import Task
from spacy_fewshot.methods.network import Network
from spacy_fewshot.methods.three_stage.protonet import PromptProtoNet, span_edges
from spacy_fewshot.methods.three_stage.recognizer import SpanRecognizer
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.networks.prompts import register_prompt
from spacy_fewshot.networks.settings import HEADS, Settings
from spacy_fewshot.papers import protocols, systems
from spacy_fewshot.pipeline import episodes as running
from spacy_fewshot.pipeline.docbins import load_episodes
from spacy_fewshot.pipeline.docs import doc_to_episode, episode_to_doc
from spacy_fewshot.scores import f1
from spacy_fewshot.workbench.conversion import convert_to_episodes, labelled_sentences
from spacy_fewshot.workbench.pipelines import our_pipes

TRAIN = ROOT / "assets/sample/train.txt"
SENTENCES = labelled_sentences(TRAIN)


def episode(seed, ways=3, shots=1):
    return EpisodeSampler(SENTENCES, ways, shots).episode(random.Random(seed))


@pytest.fixture(scope="module")
def stages(tmp_path_factory, tiny_encoder):
    """A checkpoint for each of the papers' stages. Untrained, they take any span."""
    folder = tmp_path_factory.mktemp("stages")
    options = dict(span_threshold=0.01, radius=1000, name_prompt="sentence", proml_threshold=0)
    for head in HEADS:
        torch.manual_seed(0)
        encoder = Encoder.from_pretrained(tiny_encoder, Settings(heads=(head,), **options))
        save(Network(encoder), folder / head)
    return {head: folder / head for head in HEADS}


@pytest.fixture(
    scope="module",
    params=["three_stage", "proml", pytest.param("span_softmax", marks=pytest.mark.slow)],
)
def system(request, stages):
    if request.param == "span_softmax":
        return build(examples=None, tune_steps=1)
    if request.param == "proml":
        return systems.assemble(proml=stages["proml"], tune_steps=1)
    nlp = systems.assemble(stages["recognizer"], stages["protonet"], tune_steps=1)
    assert [type(pipe.method) for pipe in our_pipes(nlp)] == [SpanRecognizer, PromptProtoNet]
    return nlp


def predict(nlp, task):
    return found(running.run(our_pipes(nlp), episode_to_doc(task, nlp.vocab)))


@given(st.integers(), st.integers(2, 4), st.integers(1, 2))
def test_sampled_episodes_are_n_way_k_to_2k_shot(seed, ways, shots):
    task = episode(seed, ways, shots)
    assert len(task.names) == ways and not set(task.support) & set(task.query)
    for part in (task.support, task.query):
        counts = Counter(m.label for sentence in part for m in sentence.mentions)
        assert set(counts) == set(task.names)
        assert all(shots <= count <= 2 * shots for count in counts.values())


@settings(max_examples=10)
@given(st.integers())
def test_an_episode_survives_docbin(seed):
    vocab = spacy.blank("en").vocab
    data = DocBin(docs=[episode_to_doc(episode(seed), vocab)]).to_bytes()
    [doc] = DocBin().from_bytes(data).get_docs(vocab)
    assert doc_to_episode(doc) == episode(seed)
    assert not any(token.ent_iob for span in doc.spans["support"] for token in span)


def test_no_held_out_type_occurs_in_training_episodes(tmp_path):
    convert_to_episodes(TRAIN, tmp_path, ways=2, count=50, hold_out=["PER", "JOB"])
    seen = {
        x for e in load_episodes(tmp_path) for x in [*e.names, *labels_of([*e.support, *e.query])]
    }
    assert seen == {"ORG", "LOC", "DATE", "MONEY"}
    assert labels_of(select_labels(SENTENCES, ["PER", "JOB"], keep=True)) == ["JOB", "PER"]


def test_query_gold_changes_no_prediction(system):
    task = episode(1)
    labels = list(task.names)
    rotated = dict(zip(labels, labels[1:] + labels[:1], strict=True))
    expected = predict(system, task)
    assert expected[0]
    for mapping in (rotated, {}):
        assert (
            predict(system, replace(task, query=[s.relabel(mapping) for s in task.query]))
            == expected
        )


def test_an_episode_leaves_nothing_behind(system):
    expected = predict(system, episode(1))
    predict(system, episode(2))
    assert predict(system, episode(1)) == expected
    assert not system.pipeline[-1][1].labels


TAGS = st.sampled_from(["O", "O", "B-a", "I-a", "B-b", "I-b"])


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1), min_size=1))
def test_the_scorer_agrees_with_seqeval(rows):
    gold, guessed = ([[pair[side] for pair in row] for row in rows] for side in (0, 1))
    pairs = zip(map(tags_to_mentions, guessed), map(tags_to_mentions, gold), strict=True)
    total = sum((protocols.count_errors(*pair) for pair in pairs), Counter())
    assert f1(total["hits"], total["found"], total["gold"]) == pytest.approx(
        100 * f1_score(gold, guessed)
    )


def test_errors_are_told_apart():
    gold = [Mention(0, 1, "a"), Mention(2, 4, "a"), Mention(5, 7, "b"), Mention(9, 10, "b")]
    guessed = [Mention(0, 1, "a"), Mention(2, 4, "b"), Mention(5, 6, "b"), Mention(6, 7, "a")]
    counts = protocols.count_errors(guessed, gold)
    assert counts == {"found": 4, "gold": 4, "hits": 1, "wrong_type": 1, "wrong_span": 2}


def test_pooled_and_mean_f1_differ():
    rows = [Counter(hits=3, found=3, gold=3), Counter(hits=0, found=1, gold=1)]
    scores = protocols.summarise(rows)
    assert (scores["f1"], scores["mean_f1"]) == (75, 50)


@pytest.mark.slow
def test_low_resource():
    scores = protocols.evaluate_low_resource(build(examples=None), SENTENCES, SENTENCES, 1, runs=2)
    assert scores["episodes"] == 2 and scores["mean_f1"] > 60


def test_published_layouts(tmp_path):
    part = {"word": [["in", "new", "york"]], "label": [["O", "location-GPE", "location-GPE"]]}
    row = {"support": part, "query": part, "types": ["location-GPE"]}
    (tmp_path / "a.jsonl").write_text(json.dumps(row))
    part = {
        "seq_ins": [["in", "new", "york"]],
        "seq_outs": [["O", "B-location-GPE", "I-location-GPE"]],
    }
    (tmp_path / "b.json").write_text(json.dumps({"Wiki": [{"support": part, "batch": part}]}))
    [first], [second] = (read_episodes(tmp_path / name) for name in ("a.jsonl", "b.json"))
    assert first == second and first.query[0].mentions == (Mention(1, 3, "location-GPE"),)
    assert convert_to_episodes(tmp_path, tmp_path / "episodes") == 2


def test_a_users_own_prompt(stages):
    calls = []

    @register_prompt("topic")
    def topic(sentence, names):
        calls.append(sentence)
        return ["medicine", ":", *sentence.words], [False, False, *[True] * len(sentence)]

    model = {"settings": {"prompt": "topic"}}
    build("proml_tagger", checkpoint=str(stages["proml"]), model=model)("She had nausea.")
    assert calls[-1].words[0] == "She"


def test_stages_keep_their_threshold_and_overlaps_go_to_the_surer_span(stages):
    nlp = systems.assemble(stages["recognizer"], stages["protonet"], tune_steps=0)
    nlp.get_pipe("prompt_protonet").set_examples(["We saw [Oslo](CITY) ."])
    doc = nlp("to New York")
    candidates = {span.text: span._.fewshot_score for span in doc.spans[systems.RECOGNIZER]}
    assert 0.01 <= min(candidates.values()) < 0.5
    assert {span.text: span._.fewshot_score for span in doc.spans["prompt_protonet"]} == candidates
    assert max(candidates, key=candidates.get) in [entity.text for entity in doc.ents]


@torch.no_grad()
def test_a_span_beyond_the_radius_of_every_prototype_is_rejected(tiny_network):
    task = episode(1)
    query = [Sentence(("We", "saw", "Oslo", "today"))]
    spans = [(i, i + 1) for i in range(4)]
    candidates = [dict.fromkeys(spans, 1.0)]

    def fitted(radius):
        method = PromptProtoNet(tiny_network(heads=("protonet",), radius=radius))
        return method, method.fit(Task(task.support, task.names))

    _, state = fitted(0.0)
    vectors = state.network.protonet.specific(span_edges(state.network, query, candidates)).sum(0)
    nearest = [min(float((v - c).norm()) for c in state.prototypes) for v in vectors]
    _, second, third, _ = sorted(nearest)
    method, state = fitted((second + third) / 2)
    [kept] = method.predict(state, query, 0.0, candidates)
    assert [x[:2] for x in kept] == [s for s, d in zip(spans, nearest, strict=True) if d <= second]


def test_assemble_sets_the_radius(stages):
    def entities(radius):
        parts = stages["recognizer"], stages["protonet"]
        nlp = systems.assemble(*parts, tune_steps=0, settings={"radius": radius})
        return predict(nlp, episode(1))[0]

    assert entities(1000.0) and not entities(0.01)


@pytest.mark.parametrize(
    "arguments",
    [
        "episodes model a.txt --output ./a.txt",
        "episodes model a.txt --names b.txt --output b.txt",
        "episodes model a.txt --output model/meta.json",
        "low-resource model a.txt b.txt --output a.txt",
        "low-resource model a.txt b.txt --output model/../b.txt",
        "assemble model --classifier model",
    ],
)
def test_an_input_is_refused_as_output(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    files = [tmp_path / x for x in ("a.txt", "b.txt", "model/meta.json", "model/config.cfg")]
    for file in files:
        file.write_text("mine")
    with pytest.raises(FewshotError, match="also an input"):
        CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    assert {file.read_text() for file in files} == {"mine"}
