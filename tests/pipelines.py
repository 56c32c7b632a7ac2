"""Tiny, untrained components, for tests of the spaCy layer in which the model is not the point."""

import json
import subprocess
import sys
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import spacy
import torch
from conftest import ROOT

from spacy_fewshot import checkpoint
from spacy_fewshot.data.words import split_text
from spacy_fewshot.methods.base import Prediction
from spacy_fewshot.methods.network import Network
from spacy_fewshot.methods.span_softmax.method import SpanSoftmax
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.networks.settings import Settings

SEEN = [("nausea", "SYMPTOM"), ("metformin", "DRUG")]
_folder = tempfile.TemporaryDirectory()


def pipe_of(nlp):
    return nlp.pipeline[-1][1]


@cache
def tiny_checkpoint(raw_text=True):
    with zipfile.ZipFile(ROOT / "tests/saved/format_2.zip") as archive:
        config = json.loads(archive.read("prompt_protonet/network.json"))["encoder"]
        tokenizer = archive.read("prompt_protonet/tokenizer.json").decode()
    torch.manual_seed(0)
    settings = Settings(raw_text=raw_text, boundary_size=4, gaussian_size=4)
    folder = Path(_folder.name, str(raw_text))
    network = Network(Encoder.from_config(config, tokenizer, settings))
    for weight in network.encoder.transformer.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    checkpoint.save(network, folder)
    return str(folder)


def tiny(nlp=None, factory="prompt_protonet", name=None, raw_text=True, **config):
    nlp = spacy.blank("xx") if nlp is None else nlp
    config = {"checkpoint": tiny_checkpoint(raw_text), "tune_steps": 0, **config}
    nlp.add_pipe(factory, name, config=config)
    return nlp


def script(monkeypatch, *mentions):
    """The default method finds these (text, label, score). Returns the sentences that it reads."""
    read = []

    def predict(self, state, sentences, threshold, candidates=None):
        read.extend(sentences)
        wanted = [
            (split_text(text).sentence.words, state.labels.index(label), score)
            for text, label, score in mentions
            if label in state.labels
        ]
        return [
            [
                Prediction(i, i + len(words), label, score)
                for words, label, score in wanted
                for i in range(len(sentence))
                if sentence.words[i : i + len(words)] == words
                and (candidates is None or (i, i + len(words)) in candidates[row])
            ]
            for row, sentence in enumerate(sentences)
        ]

    monkeypatch.setattr(SpanSoftmax, "predict", predict)
    return read


def run_python(*args):
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout
