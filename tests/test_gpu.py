"""A GPU against the CPU."""

import copy

import pytest
import spacy
import torch
from conftest import EXAMPLES, FACTORIES, ROOT, TEXTS, build, ents
from spacy.training import Example

from spacy_fewshot import checkpoint
from spacy_fewshot.data.types import Episode, labels_of
from spacy_fewshot.methods.choice import episode_losses
from spacy_fewshot.networks.settings import LossWeights
from spacy_fewshot.pipeline.sources import read_docs
from spacy_fewshot.workbench.conversion import labelled_sentences

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr("spacy_fewshot.networks.int8.available", lambda: False)
    pytest.importorskip("cupy")
    spacy.require_gpu()
    yield
    spacy.require_cpu()


def scored(nlp, texts=TEXTS):
    return {
        (i, span.start, span.end, span.label_): span._.fewshot_score
        for i, doc in enumerate(nlp.pipe(texts))
        for group in doc.spans.values()
        for span in group
    }


def assert_alike(a, b, tolerance):
    """Only spans well over the threshold count: rounding moves others across it."""
    sure = {key for scores in (a, b) for key, score in scores.items() if score > 0.7}
    assert sure
    assert {k: a.get(k) for k in sure} == pytest.approx({k: b.get(k) for k in sure}, abs=tolerance)


@pytest.mark.parametrize("factory", FACTORIES)
def test_tuned_on_a_gpu_and_loaded_on_a_cpu(gpu, factory, tmp_path):
    on_gpu = build(factory, tune_steps=3)
    assert on_gpu.get_pipe(factory).state.network.device.type == "cuda"
    expected = scored(on_gpu)
    on_gpu.to_disk(tmp_path)
    assert scored(spacy.load(tmp_path)) == expected
    spacy.require_cpu()
    on_cpu = spacy.load(tmp_path)
    assert on_cpu.get_pipe(factory).state.network.device.type == "cpu"
    assert_alike(scored(on_cpu), expected, 0.02)


def test_both_learn_the_same_entities(gpu):
    on_gpu = [*map(ents, build(tune_steps=None).pipe(TEXTS[:2]))]
    spacy.require_cpu()
    assert on_gpu == [*map(ents, build(tune_steps=None).pipe(TEXTS[:2]))]
    assert on_gpu[0] == [("nausea", "SYMPTOM"), ("metformin", "DRUG")]


def test_a_text_scores_alike_alone_and_in_a_batch(gpu):
    nlp = build()
    together = {key: x for key, x in scored(nlp, TEXTS * 500).items() if key[0] == 0}
    assert_alike(scored(nlp, TEXTS[:1]), together, 0.005)


@pytest.mark.parametrize("name", ["names", "fitted", "hard", "specific", "contrastive"])
def test_losses_and_gradients(name, float32):
    sentences = labelled_sentences(ROOT / "assets/sample/train.txt")
    names = {label: label.lower() for label in labels_of(sentences)}
    episodes = [Episode(sentences[i : i + 8], sentences[i + 8 : i + 14], names) for i in (0, 15)]
    on_cpu, results = checkpoint.load(checkpoint.SHIPPED), []
    for network in (on_cpu, copy.deepcopy(on_cpu).cuda()):
        loss = episode_losses(network, episodes, LossWeights(**{name: 1}))[name]
        results.append((loss.item(), torch.autograd.grad(loss, network.encoder.shapes)[0].cpu()))
    (expected, wanted), (loss, gradient) = results
    assert loss == pytest.approx(expected, rel=0.05, abs=0.01)
    assert torch.cosine_similarity(gradient.flatten(), wanted.flatten(), 0) > 0.95


@pytest.mark.parametrize("factory", FACTORIES)
def test_updates_lower_the_loss(gpu, factory):
    nlp = build(factory)
    docs = read_docs([*EXAMPLES, "He took [two](DRUG) for the [trip](SYMPTOM)."], nlp.make_doc)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    optimizer = nlp.resume_training()
    losses = [nlp.update(examples, sgd=optimizer)[factory] for _ in range(8)]
    assert losses[-1] < losses[0]
