"""Threads, forks and workers."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import EXAMPLES, FACTORIES, TEXTS, ents, found
from pipelines import pipe_of, run_python, script, tiny
from tqdm.std import TqdmDefaultWriteLock, tqdm

from spacy_fewshot.methods.span_softmax.method import SpanSoftmax


def test_every_call_to_teach_counts():
    pipe = pipe_of(tiny(examples=["we saw [Oslo](CITY)"]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(pipe.add_examples, ([f"[Bo](L{i}) left {i}"] for i in range(4))))
    assert pipe.labels == ("CITY", "L0", "L1", "L2", "L3") == tuple(pipe.state.labels)
    assert len(pipe.support_set.examples) == 5


@pytest.mark.parametrize("raw_text", [True, False])
def test_docs_made_during_teaching_have_the_old_state_and_stay_valid(raw_text, monkeypatch):
    nlp = tiny(raw_text=raw_text, examples=["we saw [Oslo](CITY)"], threshold=0.01)
    before, fit, docs = found(nlp("Ada saw Rome")), SpanSoftmax.fit, []

    def tag_meanwhile(word):
        with ThreadPoolExecutor(1) as pool:
            docs.extend(pool.submit(nlp, x).result(timeout=60) for x in ("Ada saw Rome", word))

    def examples():
        tag_meanwhile("reading")
        yield "[Bo](NAME) left"

    monkeypatch.setattr(SpanSoftmax, "fit", lambda *args: tag_meanwhile("fitting") or fit(*args))
    pipe_of(nlp).add_examples(examples())
    assert any(before) and [found(doc) for doc in docs[::2]] == [before] * 2
    assert [doc.text for doc in docs[1::2]] == ["reading", "fitting"]


def test_a_passing_threshold_is_this_threads_alone(monkeypatch):
    script(monkeypatch, ("Oslo", "CITY", 0.6))
    nlp, elsewhere = tiny(labels=["CITY"], threshold=0.5), []
    with pipe_of(nlp).using_threshold(0.9):
        thread = threading.Thread(target=lambda: elsewhere.extend(ents(nlp("Oslo"))))
        thread.start()
        thread.join()
        assert not nlp("Oslo").ents
    assert elsewhere == ents(nlp("Oslo")) == [("Oslo", "CITY")]


FORK = f"""
import os, signal, spacy, torch
torch.set_num_threads(2)
nlp = spacy.blank("en")
nlp.add_pipe("prompt_protonet", config=dict(examples={EXAMPLES}, tune_steps=0))
text = " ".join({TEXTS})
before = str(nlp(text).ents)
if not os.fork():
    signal.alarm(60)
    os._exit(str(nlp(text).ents) != before or torch.get_num_threads() != 1)
print(os.wait()[1])
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_after_tagging():
    assert run_python("-c", FORK).strip() == "0"


def test_tuning_leaves_the_start_method_open(monkeypatch):
    monkeypatch.delattr(tqdm, "_lock", raising=False)
    monkeypatch.delattr(TqdmDefaultWriteLock, "mp_lock", raising=False)
    monkeypatch.setattr(multiprocessing.context._default_context, "_actual_context", None)
    tiny(examples=["[Bo](NAME) left"], tune_steps=1)
    assert multiprocessing.get_start_method(allow_none=True) is None


WORKERS = f"""
import multiprocessing, sys, spacy, torch
if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    torch.set_num_threads(2)
    nlp = spacy.blank("en")
    for factory in {FACTORIES}:
        nlp.add_pipe(factory, config=dict(examples={EXAMPLES}, tune_steps=2))
    def run(**options):
        docs = nlp.pipe({TEXTS} * 3, batch_size=3, **options)
        groups = [group for doc in docs for group in (doc.ents, *doc.spans.values())]
        return [[(s._.fewshot_chars, round(s._.fewshot_score, 3)) for s in g] for g in groups]
    alone = run()
    print(any(alone) and alone == run(n_process=2))
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers(method, tmp_path):
    (tmp_path / "workers.py").write_text(WORKERS)
    assert run_python(tmp_path / "workers.py", method).strip() == "True"
