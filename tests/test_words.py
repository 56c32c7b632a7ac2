"""Raw text as the network's words, windows and training passages."""

import random
import unicodedata
from itertools import islice, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_fewshot.data.augmentation import change_digits, cropped, drop_words, swap_mentions
from spacy_fewshot.data.types import GLUED, LINE, PARAGRAPH, SPACE, START, WIDE
from spacy_fewshot.data.windows import breaks
from spacy_fewshot.data.words import normalised, split_text
from spacy_fewshot.methods.tuning import PASSAGE_WORDS, split_long, stream

TEXTS = st.text(
    st.sampled_from("aB1.-, \n\t\r\u200b\u200d\u0301北서ש😀") | st.characters(codec="utf-8")
)


@pytest.mark.parametrize(
    "text, words",
    [
        ("rhost=10.2.3.4", "rhost = 10 . 2 . 3 . 4"),
        ("5kg iPhone USA -----", "5 kg i Phone USA -----"),
        ("Ankara'da 서울에서 北京mp3", "Ankara ' da 서 울 에 서 北 京 mp 3"),
        ("हिन्दी שָׁלוֹם می\u200cخواهم", "हिन्दी שָׁלוֹם می\u200cخواهم"),
        ("Ni\u0302mes\u200b ibu\u00adprofen", "Nîmes ibuprofen"),
    ],
)
def test_words(text, words):
    assert " ".join(split_text(text).sentence.words) == unicodedata.normalize("NFC", words)


def test_gaps():
    gaps = split_text(" a,b c\td\r\n  e\r\n\r\nf").sentence.gaps
    assert list(gaps) == [START, GLUED, GLUED, SPACE, WIDE, LINE, PARAGRAPH]


@given(TEXTS)
def test_words_are_in_order_and_lose_no_letter(text):
    sentence, starts, ends = split_text(text)
    assert all(end <= start for end, start in zip(ends, starts[1:], strict=False))
    own = [text[start:end] for start, end in zip(starts, ends, strict=True)]
    assert tuple(map(normalised, own)) == sentence.words and all(x == x.strip() != "" for x in own)
    assert sum(map(str.isalnum, "".join(own))) == sum(map(str.isalnum, text))


def test_a_mark_can_cut_a_word():
    words = split_text("cannot go", [3])
    assert words.sentence.words == ("can", "not", "go") and words.marked(
        [(0, 3, "A")]
    ).mentions == ((0, 1, "A"),)
    assert words.marked([(0, 3, "A")], [(0, 9)]).unknown == {1, 2}


def test_windows_break_between_sentences_and_not_after_an_abbreviation():
    sentence = split_text("a b c d e. Then see Vol. 3 of Mr. Li for more of it").sentence
    assert [sentence.words[i] for i in breaks(sentence, [1] * len(sentence), 16)] == ["Then"]


@given(st.lists(st.integers(0, 600), unique=True, max_size=12))
def test_passages_keep_every_mention_whole(edges):
    words, edges = split_text("w " * 600), sorted(edges)
    sentence = words.marked((2 * a, 2 * b - 1, "A") for a, b in list(pairwise(edges))[::2])
    passages = split_long([sentence])
    sizes = [m.end - m.start for m in sentence.mentions]
    assert [m.end - m.start for passage in passages for m in passage.mentions] == sizes
    assert sum(map(len, passages)) == 600
    assert max(map(len, passages)) <= PASSAGE_WORDS + max(sizes, default=0)


def test_negatives_do_not_drown_the_mentions():
    positive = split_text("take some aspirin").marked([(10, 17, "A")])
    negatives = [split_text(f"nothing here {i}").sentence for i in range(500)]
    drawn = list(islice(stream([positive, *negatives], random.Random(0)), 100))
    assert 55 <= drawn.count(positive) <= 70


@given(st.integers())
def test_noise_keeps_each_mention_from_its_first_word_to_its_last(seed):
    sentence = split_text("a b [c d e] f g h [i] j k").marked(
        [(4, 11, "A"), (18, 21, "A")], [(2, 3)]
    )
    rng = random.Random(seed)
    altered = drop_words(cropped(sentence, rng), 0.5, rng)
    assert all(altered.text(m)[0] + altered.text(m)[-1] == "[]" for m in altered.mentions)
    assert len(altered.mentions) == altered.words.count("[") and len(altered.gaps) == len(altered)
    assert [altered.words[i] for i in altered.unknown] == ["b"] * ("b" in altered.words)


def test_augmentation_keeps_the_layout():
    sentence = split_text("due:12/31/1999\nok").marked([(4, 14, "A")])
    swapped = swap_mentions(sentence, lambda mention: split_text("May 5").sentence)
    assert swapped.written() == "due:May 5 ok" and swapped.gaps[-1] == LINE
    changed = change_digits(sentence, random.Random(0))
    assert changed.words != sentence.words and changed.words[6].startswith("19")
