import json
import random
from collections import Counter
from dataclasses import replace

import pytest
import spacy
from conftest import ROOT, build, found
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score
from spacy.tokens import DocBin

from spacy_fewshot.checkpoint import SHIPPED, save
from spacy_fewshot.data.episode_files import read_episodes
from spacy_fewshot.data.sampling import EpisodeSampler, select_labels
from spacy_fewshot.data.tags import tags_to_mentions
from spacy_fewshot.data.types import Mention, labels_of
from spacy_fewshot.networks.prompts import register_prompt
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


@pytest.fixture(scope="module", params=["three_stage", "proml", "joint"])
def system(request):
    if request.param == "joint":
        return build(examples=None, tune_steps=2)
    stages = {"recognizer": SHIPPED, "classifier": SHIPPED}
    return systems.assemble(
        **({"proml": SHIPPED} if request.param == "proml" else stages), tune_steps=2
    )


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
    assert total["found"] == total["hits"] + total["wrong_type"] + total["wrong_span"]


def test_pooled_and_mean_f1_differ(monkeypatch):
    monkeypatch.setattr(protocols, "count_episode", lambda nlp, counts: counts)
    rows = [Counter(hits=3, found=3, gold=3), Counter(hits=0, found=1, gold=1)]
    scores = protocols.evaluate_episodes(None, rows)
    assert (scores["f1"], scores["mean_f1"]) == (75, 50)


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


def test_a_users_own_prompt():
    calls = []

    @register_prompt("topic")
    def topic(sentence, names):
        calls.append(sentence)
        return ["medicine", ":", *sentence.words], [False, False, *[True] * len(sentence)]

    nlp = build("proml_tagger", model={"settings": {"prompt": "topic"}})
    assert nlp("She had nausea on metformin.").ents
    assert calls[-1].words[0] == "She"


def test_stages_keep_their_threshold_and_overlaps_go_to_the_surer_span(tiny_network, tmp_path):
    save(tiny_network(heads=("recognizer",), span_threshold=0.01), tmp_path / "recognizer")
    save(tiny_network(heads=("protonet",), radius=1000), tmp_path / "classifier")
    nlp = systems.assemble(tmp_path / "recognizer", tmp_path / "classifier", tune_steps=0)
    nlp.get_pipe("prompt_protonet").set_examples(["We saw [Oslo](CITY) ."])
    doc = nlp("to New York")
    candidates = {span.text: span._.fewshot_score for span in doc.spans[systems.RECOGNIZER]}
    assert 0.01 <= min(candidates.values()) < 0.5
    assert {span.text: span._.fewshot_score for span in doc.spans["prompt_protonet"]} == candidates
    assert max(candidates, key=candidates.get) in [entity.text for entity in doc.ents]
