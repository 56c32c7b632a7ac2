"""The pretraining episodes, the model-labelled tasks and the driver."""

import json
import random

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_fewshot import checkpoint
from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.types import labels_of
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.pretraining import driver
from spacy_fewshot.pretraining import mixture as mixing
from spacy_fewshot.pretraining.model_labelled.corpus import label_text, to_row
from spacy_fewshot.pretraining.model_labelled.phrases import Phrases
from spacy_fewshot.pretraining.model_labelled.terms import broader_label, terms
from spacy_fewshot.pretraining.model_labelled.wordnet import WordNet
from spacy_fewshot.pretraining.recipe import Recipe, Run, SourceOptions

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
    episode = mixing._task(mixture.sources[0][0], random.Random(seed))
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


def test_terms_take_their_hypernyms_and_unclear_ones_are_unknown(wordnet):
    nouns, adjectives = WordNet(wordnet, "noun"), WordNet(wordnet, "adj")
    assert marked(terms(parsed(), nouns, adjectives, random.Random(0))) == (
        {"slide guitar": "guitar > instrument > device", "lutes": "instrument > device"},
        ["bass"],
    )
    kinds = {"guitar": "product|goods"}
    expected = "steel guitar > guitar > instrument > device > product|goods"
    assert broader_label("steel guitar", kinds, nouns) == expected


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
    assert episode.query[0].words[0].lower() == "she" and episode.glossary == {}


def test_pretraining_resumes_to_the_same_weights(mixture, tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.setattr(driver, "SAVE_EVERY", 2)
    monkeypatch.setattr(driver, "PROML_EVERY", 2)

    def train(name):
        driver.pretrain(
            mixture, [Run(4, dropout=0.1), Run(1, seed=1)], tmp_path / name, tiny_encoder
        )
        return (tmp_path / name / "checkpoint/network.safetensors").read_bytes()

    def save_then_stop(*args, save=driver._save):
        save(*args)
        raise KeyboardInterrupt

    whole = train("whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(driver, "_save", save_then_stop)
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
