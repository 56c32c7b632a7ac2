"""Running commands in the tests' own process, with a pipeline that needs no model."""

import io
import sys

import pytest
import spacy

from spacy_fewshot.cli import main
from spacy_fewshot.workbench import pipelines

WORDS = {"Red": "colour", "blue": "colour", "wool": "material", "metformin": "DRUG", "שלום": "WORD"}


def ruler_pipeline():
    nlp = spacy.blank("xx")
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": y, "pattern": x} for x, y in WORDS.items()]
    )
    return nlp


def tree(folder):
    return {str(x.relative_to(folder)): x.is_file() and x.read_bytes() for x in folder.rglob("*")}


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs a command in `tmp_path`. Returns its output, or its error message if it fails."""
    monkeypatch.chdir(tmp_path)

    def run(*args, stdin=b"", fails=False):
        monkeypatch.setattr(sys, "argv", ["spacy-fewshot", *map(str, args)])
        stream = io.BytesIO(stdin) if isinstance(stdin, bytes) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
        with pytest.raises(SystemExit) as stop:
            main()
        assert bool(stop.value.code) == fails, stop.value.code
        out, run.stderr = capsys.readouterr()
        return stop.value.code if fails else out

    return run


@pytest.fixture(scope="session")
def ruler():
    return ruler_pipeline()


@pytest.fixture
def tag(cli, ruler, monkeypatch):
    """Runs `tag` with a pipeline that finds `WORDS`."""
    monkeypatch.setattr(pipelines, "load_or_build", lambda *_: ruler)
    return lambda *args, **options: cli("tag", "ruler", *args, **options)
