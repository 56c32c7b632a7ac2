"""A `teach` session and its server, for tests."""

import json
import threading
from contextlib import contextmanager

import spacy

from spacy_fewshot.workbench.passages import Passage
from spacy_fewshot.workbench.pool import Pool
from spacy_fewshot.workbench.teach.api import Api
from spacy_fewshot.workbench.teach.server import listen
from spacy_fewshot.workbench.teach.session import Session
from spacy_fewshot.workbench.teach.workers import Workers


def untuned():
    nlp = spacy.blank("en")
    nlp.add_pipe("prompt_protonet", config={"tune_steps": 0})
    return nlp


def start(nlp, folder, texts, labels=()):
    session = Session(nlp, Pool(map(Passage, texts)), folder / "answers.jsonl")
    session.add_labels({label: label for label in labels})
    return session


@contextmanager
def serving(session):
    """Gives the page's address."""
    workers, folder = Workers(session), session.file.path.with_name("model")
    server, address = listen(Api(session, workers, folder, threading.Lock()))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield address
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: [x.close() for x in list(server._map.values())])
        thread.join()
        workers.stop()


def on_disk(folder):
    """Each answer's text, with the words and label of its marks."""
    rows = map(json.loads, (folder / "answers.jsonl").read_bytes().splitlines())
    return {
        row["text"]: [(row["text"][x["start"] : x["end"]], x["label"]) for x in row["spans"]]
        for row in rows
    }
