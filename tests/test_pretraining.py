"""The pretraining episodes, the model-labelled tasks and the driver."""

import json
import random

import numpy as np
import pytest
import spacy
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_fewshot import checkpoint
from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.types import Episode, labels_of
from spacy_fewshot.data.words import split_text
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.span_softmax.batch import lay_out
from spacy_fewshot.networks.settings import LossWeights
from spacy_fewshot.pretraining import driver, lessons, multilingual, steps
from spacy_fewshot.pretraining import mixture as mixing
from spacy_fewshot.pretraining.layouts import as_raw_text
from spacy_fewshot.pretraining.model_labelled.corpus import label_text, to_row
from spacy_fewshot.pretraining.model_labelled.phrases import Phrases
from spacy_fewshot.pretraining.model_labelled.terms import broader_label, terms
from spacy_fewshot.pretraining.model_labelled.wordnet import WordNet
from spacy_fewshot.pretraining.pages import written
from spacy_fewshot.pretraining.recipe import Recipe, Run, SourceOptions
from spacy_fewshot.pretraining.start import new_network
from spacy_fewshot.pretraining.tasks import draw_task

# Each word of the corpus is a mention of the label that it starts with, or else "x".
LEVELS = {"cat": "cat > pet|companion > animal", "dog": "dog > pet|companion > animal"}
LEVELS |= {"owl": "owl > animal", "oak": "oak", "elm": "elm"}
NOUNS = {
    "entity": None, "matter": "entity", "object": "matter", "device": "object",
    "instrument": "device", "guitar": "instrument", "lute": "instrument", "bass": "instrument",
    "fish": "object", "Bass": "fish",
}  # fmt: skip
# Word, part of speech, tag, head and relation.
PARSE = [
    ("She", "PRON", "PRP", 1, "nsubj"),
    ("plays", "VERB", "VBZ", 1, "ROOT"),
    ("a", "DET", "DT", 5, "det"),
    ("loud", "ADJ", "JJ", 5, "amod"),
    ("slide", "NOUN", "NN", 5, "compound"),
    ("guitar", "NOUN", "NN", 1, "dobj"),
    ("with", "ADP", "IN", 5, "prep"),
    ("two", "NUM", "CD", 8, "nummod"),
    ("lutes", "NOUN", "NNS", 6, "pobj"),
    ("and", "CCONJ", "CC", 5, "cc"),
    ("bass", "NOUN", "NN", 5, "conj"),
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("data"), random.Random(0), []
    for i in range(60):
        words = [f"{x}{i}" for x in rng.choices([*LEVELS, *"xxxxx"], k=6)]
        marks = [[j, j + 1, LEVELS[w[:3]]] for j, w in enumerate(words) if w[0] != "x"]
        rows.append(json.dumps({"words": words, "ents": marks}))
    (folder / "a.jsonl").write_text("\n".join(rows))
    return folder


@pytest.fixture(scope="module")
def mixture(data):
    return mixing.Mixture(Recipe({"a.jsonl": SourceOptions(1)}, {}, {}, {}), data)


@pytest.fixture(scope="module")
def wordnet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wordnet")
    for part, file, tree in [
        ("noun", 6, NOUNS),
        ("verb", 36, {"play": None}),
        ("adj", 0, {"loud": None}),
    ]:
        synsets = (
            f"{word} {file} n 01 {word.lower()} 0 "
            + (f"001 @ {parent} n 0000" if parent else "000")
            for word, parent in tree.items()
        )
        senses = {word.lower(): [x for x in tree if x.lower() == word.lower()] for word in tree}
        index = (f"{word} n {len(x)} 0 {len(x)} 0 {' '.join(x)}" for word, x in senses.items())
        (folder / f"data.{part}").write_text("\n".join(["  licence", *synsets]))
        (folder / f"index.{part}").write_text("\n".join(index))
    (folder / "cntlist.rev").write_text("guitar%1:06:00:: 1 3")
    return folder


def parsed():
    words, pos, tags, heads, deps = map(list, zip(*PARSE, strict=True))
    lemmas = [{"plays": "play", "lutes": "lute"}.get(word, word) for word in words]
    vocab = spacy.blank("en").vocab
    return Doc(vocab, words, pos=pos, tags=tags, heads=heads, deps=deps, lemmas=lemmas)


def marked(marks):
    row = to_row(parsed(), marks)
    found = {" ".join(row["words"][start:end]): label for start, end, label in row["ents"]}
    return found, [row["words"][i] for i in row["unknown"]]


@given(st.integers(0, 10**6))
def test_a_mention_takes_its_narrowest_wanted_level(mixture, seed):
    episode = draw_task(mixture.sources[0][0], random.Random(seed))
    for labels in (episode.names, episode.glossary):
        for sentence in [*episode.support, *episode.query]:
            found = {m.start: m.label for m in sentence.mentions if m.label in labels}
            for i, word in enumerate(sentence.words):
                levels = LEVELS.get(word[:3], "").split(" > ")
                assert found.get(i) == next((x for x in levels if x in labels), None)


@given(st.integers(0, 10**6))
def test_every_episode_is_well_formed(mixture, seed):
    episode = mixture.episode(random.Random(seed))
    assert episode.query and set(labels_of(episode.support)) & set(episode.names)
    assert all("|" not in name for name in [*episode.names.values(), *episode.glossary.values()])
    for sentence in [*episode.support, *episode.query]:
        assert all(0 <= m.start < m.end <= len(sentence) for m in sentence.mentions)
        assert len(sentence.gaps) == len(sentence)


@given(st.integers(0, 10**6))
def test_a_layout_keeps_each_mention_on_its_own_words(mixture, seed):
    rng = random.Random(seed)
    episode = as_raw_text(draw_task(mixture.sources[0][0], rng, with_items=True), rng)
    for sentence in [*episode.support, *episode.query]:
        for m in sentence.mentions:
            kind, number = sentence.text(m)
            assert m.label in LEVELS[kind] and number.isdigit()


@pytest.mark.parametrize(
    "text",
    ['He said, "it\'s $5.20 (about 3,000 yen) at 3:30."', "See a.org: Mr. Li's page", "北京mp3"],
)
def test_spacing_undoes_tokenisation(text):
    tokens = list(text) if "北" in text else split_text(text).sentence.words
    assert written(tokens, random.Random(0)) == text


def test_code_switching_replaces_only_words_of_one_piece(tiny_network, monkeypatch):
    monkeypatch.setattr(multilingual, "SWITCH_RATES", [1])
    builder = tiny_network().encoder.input_builder
    inputs = builder([split_text("the lisinopril").sentence])
    table = np.full((40_000, multilingual.NEIGHBOURS), 7)
    switched = multilingual.code_switched(inputs, table, 0).pieces[0]
    assert switched[1] == 7 and switched[2:-1].tolist() == inputs.pieces[0, 2:-1].tolist()


@pytest.mark.slow
def test_a_student_learns_to_match_its_teacher(mixture, tmp_path, tiny_encoder):
    student, teacher = (new_network(tiny_encoder, mixture) for _ in range(2))
    teacher.encoder.shapes.data.normal_(0, 0.05)
    teacher.joint.log_reach.data.fill_(0.5)
    driver.pretrain(
        student, mixture, [Run(8, 1, rate=2e-3, match=4, match_steps=8)], tmp_path, "cpu", teacher
    )
    trained, text = checkpoint.load(tmp_path / "checkpoint"), [split_text("cat1 x2 owl3").sentence]
    before, after = ((x.encoder(text) - teacher.encoder(text)).norm() for x in (student, trained))
    assert after < 0.8 * before and (trained.joint.log_reach == 0.5).all()


def test_a_lesson_asks_the_teacher_about_prose_and_the_gold_about_layout(tiny_network, float32):
    student, teacher = tiny_network(raw_text=True), tiny_network(raw_text=True)

    def names_loss(text):
        episodes = [Episode([], [split_text(text).marked([(0, 4, "city")])], {"city": "city"})]
        batch = lay_out(episodes, student.encoder.input_builder)
        lesson = lessons.Lesson(batch, batch.inputs, lessons.at_layout(episodes), False)
        return lessons.lesson_losses(student, teacher, lesson, LossWeights(names=1), 1)["names"]

    assert names_loss("Oslo and Lima").abs() < 1e-5
    assert names_loss("Oslo\nand Lima") > 0.1
    teacher.joint.from_name.bias.data[-1] += 2
    assert names_loss("Oslo and Lima") > 0.1


def test_a_recipe_extends_one_that_extends_another(tmp_path):
    base = {"sources": {"a.jsonl": {"weight": 2}}, "runs": [{"steps": 1}]}
    recipes = [base, {"extends": "0.json", "runs": [{"steps": 5}]}, {"extends": "1.json"}]
    for i, recipe in enumerate(recipes):
        (tmp_path / f"{i}.json").write_text(json.dumps(recipe))
    recipe = Recipe.read(tmp_path / "2.json")
    assert recipe.sources == {"a.jsonl": SourceOptions(2)} and recipe.runs == (Run(5),)


def test_the_shipped_recipes_can_be_read():
    recipes = [Recipe.read(path) for path in (ROOT / "configs").glob("*.json")]
    assert recipes and all(recipe.sources and recipe.runs for recipe in recipes)


def test_terms_take_their_hypernyms_and_unclear_ones_are_unknown(wordnet):
    nouns, adjectives = WordNet(wordnet, "noun"), WordNet(wordnet, "adj")
    assert marked(terms(parsed(), nouns, adjectives, random.Random(0))) == (
        {"slide guitar": "guitar > instrument > device", "lutes": "instrument > device"},
        ["bass"],
    )
    expected = "steel guitar > guitar > instrument > device > product|goods"
    assert broader_label("steel guitar", "product|goods", nouns) == expected
    assert broader_label("lute", "keepsake", nouns) == "lute > keepsake"


@pytest.mark.parametrize(
    "layer, expected",
    [
        ("chunks", ["She", "a loud slide guitar", "two lutes", "bass"]),
        ("noun_phrases", ["She", "a loud slide guitar with two lutes", "bass"]),
        ("verbs", ["plays"]),
        ("verb_phrases", ["plays a loud slide guitar with two lutes"]),
        ("prepositional_phrases", ["with two lutes"]),
        ("descriptions", ["loud"]),
        ("amounts", ["two lutes"]),
        ("roles", ["loud slide guitar with two lutes"]),
    ],
)
def test_phrases(wordnet, layer, expected):
    phrases = Phrases(WordNet(wordnet, "noun"), WordNet(wordnet, "verb"))
    assert list(marked(getattr(phrases, layer)(parsed()))[0]) == expected


def test_labelled_text_joins_the_mixture(data, wordnet, tmp_path, monkeypatch):
    nlp = spacy.blank("en")
    monkeypatch.setattr(nlp, "pipe", lambda docs: (parsed() for _ in docs))
    layers = {f"{x}.jsonl.gz": SourceOptions(1, names=False) for x in ("terms", "verbs")}
    recipe = Recipe({"a.jsonl": SourceOptions(0)}, layers, {"a.jsonl": 10}, {})
    with pytest.raises(FewshotError, match="no data.noun"):
        label_text(data, recipe, nlp, data, tmp_path)
    label_text(data, recipe, nlp, wordnet, tmp_path)
    assert read_sentences(tmp_path / "terms.jsonl.gz")[0].unknown == {10}
    episode = mixing.Mixture(recipe, data, tmp_path).episode(random.Random(0))
    assert "she" in episode.query[0].written().lower() and episode.glossary == {}


@pytest.mark.slow
def test_pretraining_resumes_to_the_same_weights(mixture, tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.setattr(driver, "SAVE_SECONDS", 0)
    monkeypatch.setattr(steps, "PROML_STEP", 1)
    start = new_network(tiny_encoder, mixture)

    def train(name):
        driver.pretrain(start, mixture, [Run(3, dropout=0.1), Run(1, seed=1)], tmp_path / name)
        return (tmp_path / name / "checkpoint/network.safetensors").read_bytes()

    def save_then_stop(*args, save=driver.save_progress):
        save(*args)
        raise KeyboardInterrupt

    whole = train("whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver, "save_progress", save_then_stop)
        train("cut")
    assert train("cut") == whole


def test_the_checkpoint_is_the_mean_of_the_runs(tiny_network, tmp_path):
    runs = [tiny_network(), tiny_network()]
    runs[1].encoder.shapes.data += 1
    driver.export(runs, [0.75, 0.25], tmp_path)
    assert (checkpoint.load(tmp_path).encoder.shapes == 0.25).all()


def test_a_file_with_too_few_mentions_is_named(tmp_path):
    (tmp_path / "few.jsonl").write_text('{"words": ["Oslo"], "ents": [[0, 1, "city"]]}')
    with pytest.raises(FewshotError, match="few.jsonl has no label"):
        mixing.Mixture(Recipe({"few.jsonl": SourceOptions(1)}, {}, {}, {}), tmp_path)
