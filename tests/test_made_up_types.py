import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.few_nerd.made_up_types import MadeUpTypes
from spacy_fewshot import checkpoint
from spacy_fewshot.data.types import Episode, Mention, Sentence

NOUNS = ["farm", "garden", "orchard", "field", "song", "album", "tune", "melody"]
SENTENCES = [
    Sentence(("Ada", "saw", "the", noun, "in", "New", "York", "."), mentions)
    for noun in NOUNS * 2
    for mentions in [(Mention(0, 1, "person"), Mention(5, 7, "city"))]
]
EPISODE = Episode(SENTENCES[:8], SENTENCES[8:], {"person": "person", "city": "city"})


@pytest.fixture(scope="module")
def types():
    once = Sentence(("the", "lake", "in", "Rome"))
    return MadeUpTypes([*SENTENCES, once], checkpoint.load(checkpoint.SHIPPED).encoder)


def test_a_type_has_related_nouns_from_the_sentences(types):
    assert sorted(types.types) == sorted(NOUNS)
    assert types.types["song"][0] == "song" and set(types.types["song"]) == set(NOUNS[4:])


def test_mentions_of_a_made_up_type_hold_its_nouns_and_decoys_are_unmarked(types):
    episode = types.apply(EPISODE, 1, random.Random(0))
    sentences = [*episode.support, *episode.query]
    assert len(set(episode.names.values()) & set(NOUNS)) == 2
    held = [
        bool(set(s.words[m.start : m.end]) & set(types.types[episode.names[m.label]]))
        for s in sentences
        for m in s.mentions
    ]
    assert 0.7 < sum(held) / len(held) < 1
    assert [s.words[s.mentions[0].end + 2] for s in sentences] != NOUNS * 2


@given(st.integers(), st.sampled_from([0, 0.5, 1]))
def test_real_types_and_the_words_around_mentions_stay(types, seed, share):
    episode = types.apply(EPISODE, share, random.Random(seed))
    assert list(episode.names) == list(EPISODE.names) and (episode == EPISODE or share)
    for old, new in zip(SENTENCES, [*episode.support, *episode.query], strict=True):
        first, second = new.mentions
        saw, the, noun, inside = new.words[first.end : second.start]
        assert (saw, the, inside, *new.words[second.end :]) == ("saw", "the", "in", ".")
        assert noun in NOUNS and first.start == 0
        for a, b in zip(old.mentions, new.mentions, strict=True):
            is_same = old.words[a.start : a.end] == new.words[b.start : b.end]
            assert a.label == b.label and (is_same or episode.names[a.label] != a.label)
