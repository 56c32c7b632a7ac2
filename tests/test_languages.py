"""The choice of checkpoint."""

import warnings
from pathlib import Path

import pytest
import spacy
from conftest import ents
from pipelines import tiny_checkpoint

from spacy_fewshot import checkpoint
from spacy_fewshot.errors import FewshotWarning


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
            ["我住在[北京](city)。", "他明天去[广州](city)开会。", "我们在[成都](city)吃饭。"],
            "我喜欢上海的天气。",
            "上海",
        ),
        # The encoder's own vocabulary has one piece for 在上海.
        (
            "zh",
            ["我住在[北京](city)。", "他明天去[广州](city)开会。", "我们在[成都](city)吃饭。"],
            "他在上海工作。",
            "上海",
        ),
        # Examples in one language, and text in another.
        (
            "xx",
            ["We live in [Leeds](city).", "She flew to [Oslo](city)."],
            "Он живёт в Москве.",
            "Москве",
        ),
        (
            "tr",
            ["[Ankara](city)'da yaşıyorum.", "Yarın [Bursa](city)'ya gider."],
            "O İzmir'de çalışıyor.",
            "İzmir",
        ),
        (
            "xx",
            ["나는 [서울](city)에서 산다.", "그는 [대구](city)에 간다."],
            "그녀는 부산에서 일한다.",
            "부산",
        ),
        ("ar", ["أسكن في [القاهرة](city).", "سافرت إلى [بغداد](city)."], "يعمل في دمشق.", "دمشق"),
    ],
)
def test_another_language_just_works(lang, examples, text, city):
    nlp = spacy.blank(lang)
    with warnings.catch_warnings():
        warnings.simplefilter("error", FewshotWarning)
        nlp.add_pipe("prompt_protonet", config={"examples": examples})
        assert ents(nlp(text)) == [(city, "city")]
