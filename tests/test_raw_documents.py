"""The shipped English model on raw text, with default settings."""

import pytest
from conftest import build, ents

pytestmark = pytest.mark.slow


def test_a_mention_inside_a_token_is_exact():
    examples = ["retry host=[192.0.2.7](ADDRESS) code=5", "drop host=[198.51.100.4](ADDRESS)"]
    doc = build(examples=examples, tune_steps=None)("retry host=203.0.113.25 code=7")
    assert ents(doc) == [("203.0.113.25", "ADDRESS")]


def test_context_tells_two_roles_apart():
    hours = [("9:00", "17:30"), ("8:15", "12:00"), ("10:45", "19:00"), ("17:30", "23:15")]
    examples = [f"Opens: [{a}](OPENS)\nCloses: [{b}](CLOSES)" for a, b in hours]
    doc = build(examples=examples, tune_steps=None)("Opens: 12:00\nCloses: 10:45")
    assert ents(doc) == [("12:00", "OPENS"), ("10:45", "CLOSES")]


def test_a_wrapped_name_stays_whole_and_negatives_do_not_hide_it():
    examples = ["We flew to [Lima](CITY).", "[Cape Town](CITY) was hot.", "I left [Oslo](CITY)."]
    negatives = [f"The meeting number {i} ended late." for i in range(60)]
    nlp = build(examples=examples + negatives, tune_steps=None)
    assert ents(nlp("Last year they moved to San\nDiego for work.")) == [("San\nDiego", "CITY")]


def test_names_on_lines_of_their_own_stay_apart():
    examples = ["We flew to [Lima](CITY).", "[Cape Town](CITY) was hot.", "I left [Oslo](CITY)."]
    doc = build(examples=examples, tune_steps=None)("Paris\nVienna\nDublin")
    assert ents(doc) == [("Paris", "CITY"), ("Vienna", "CITY"), ("Dublin", "CITY")]
