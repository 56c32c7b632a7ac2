"""The choice of checkpoint."""

import warnings
from pathlib import Path

import pytest
import spacy
from conftest import ents
from pipelines import tiny_checkpoint

from spacy_fewshot import checkpoint
from spacy_fewshot.errors import FewshotWarning

multilingual = pytest.mark.skipif(
    not (checkpoint.PRETRAINED / "multilingual").is_dir(), reason="needs the multilingual model"
)


@pytest.mark.parametrize(
    "lang, setting, expected",
    [
        ("en", None, "english"),
        ("de", None, "multilingual"),
        ("xx", None, "multilingual"),
        ("en", "multilingual", "multilingual"),
        ("xx", "english", "english"),
    ],
)
def test_only_the_chosen_model_is_loaded(lang, setting, expected, monkeypatch):
    network, loaded = checkpoint.load(Path(tiny_checkpoint())), []
    monkeypatch.setattr(checkpoint, "load", lambda folder: loaded.append(folder) or network)
    nlp = spacy.blank(lang)
    nlp.add_pipe("prompt_protonet", config={"labels": ["city"], "checkpoint": setting})
    nlp("Oslo")
    assert loaded == [checkpoint.PRETRAINED / expected]


def test_an_unreadable_script_names_the_setting(nlp):
    with pytest.warns(FewshotWarning, match='script.*checkpoint="multilingual"'):
        nlp("Пациент принимает ибупрофен каждый день.")


@multilingual
@pytest.mark.slow
@pytest.mark.parametrize(
    "lang, examples, text, city",
    [
        (
            "de",
            ["Wir wohnen in [Köln](city).", "Sie fährt morgen nach [Hamburg](city)."],
            "Er arbeitet in München.",
            "München",
        ),
        (
            "zh",
            ["我住在[北京](city)。", "他明天去[广州](city)开会。"],
            "她在上海工作。",
            "上海",
        ),
    ],
)
def test_another_language_just_works(lang, examples, text, city):
    nlp = spacy.blank(lang)
    with warnings.catch_warnings():
        warnings.simplefilter("error", FewshotWarning)
        nlp.add_pipe("prompt_protonet", config={"examples": examples})
        assert ents(nlp(text)) == [(city, "city")]
