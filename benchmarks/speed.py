"""Everything that a user waits for, beside the baseline, in one run. Leave the machine idle."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import spacy
import torch
import typer
from spacy.language import Language

from spacy_fewshot.data.types import Episode, Sentence
from spacy_fewshot.methods.choice import episode_losses
from spacy_fewshot.networks.batching import batches
from spacy_fewshot.networks.layers import mixed_precision
from spacy_fewshot.networks.settings import LossWeights

from .baseline import gliner_small
from .domains import find_domains, records

TEXTS, BASELINE_TEXTS = 2000, 96
FIRST_ENTITIES = """
import sys, time, spacy
start = time.perf_counter()
nlp = spacy.blank("en")
nlp.add_pipe("prompt_protonet", config={"examples": sys.argv[1]})
nlp("Some text.")
print(time.perf_counter() - start, peak())
"""
MILLION_WORDS = """
import sys, time, spacy
nlp, words = spacy.load(sys.argv[1]), int(sys.argv[3])
nlp.max_length = 10**8
lines = open(sys.argv[2]).read().splitlines()
nlp(lines[0])
share = words / sum(len(line.split()) for line in lines)
lines = (lines * int(share + 1))[: int(len(lines) * share)]
docs = [nlp.make_doc(text) for text in ([" ".join(lines)] if sys.argv[4] == "one Doc" else lines)]
before, start = peak(), time.perf_counter()
list(nlp.pipe(docs))
print(time.perf_counter() - start, peak() - before)
"""
# Linux's own count of the process's peak resident memory, in MB.
PEAK = (
    "def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1024"
)


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The best of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def in_new_process(code: str, *args: object) -> list[float]:
    command = [sys.executable, "-c", f"{PEAK}\n{code}", *map(str, args)]
    return [float(x) for x in subprocess.check_output(command, text=True).split()]


def taught(factory: str, support: Sequence[Sentence], **config: Any) -> Language:
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config={"examples": records(support), **config})
    return nlp


def words_a_second(
    tag: Callable[[Sequence[str]], Any], texts: Sequence[str], repeats: int = 3
) -> float:
    return sum(len(text.split()) for text in texts) / seconds(lambda: tag(texts), repeats)


def through_pipe(nlp: Language, texts: Sequence[str]) -> float:
    return words_a_second(lambda batch: list(nlp.pipe(batch)), texts)


@torch.inference_mode()
def network_alone(nlp: Language, sentences: Sequence[Sentence]) -> float:
    """From word pieces to every span's logits, in the batches that tagging uses."""
    pipe: Any = nlp.get_pipe("prompt_protonet")
    network, tensors = pipe.state.network, pipe.state.tensors
    parts = [[sentences[i] for i in batch] for batch in batches(sentences, network.device)]
    inputs = [
        (network.encoder.input_builder(x), network.grid(x, int(tensors["width"]))) for x in parts
    ]

    def run() -> None:
        for reading, grid in inputs:
            network.span_features(network.encoder.encode(reading), grid).logits(
                tensors["prototypes"]
            )

    return sum(map(len, sentences)) / seconds(run)


def training_share(nlp: Language, support: Sequence[Sentence]) -> float:
    """The bare encoder's time on a sorted, padded batch, over our time for the same sentences."""
    pipe: Any = nlp.get_pipe("prompt_protonet")
    network, ordered = pipe.network.trainable_copy().eval(), sorted(support, key=len)
    episode = Episode(ordered[::2], ordered[1::2], pipe.support_set.names)
    weights = LossWeights(names=1.0, fitted=1.0)
    ours = seconds(lambda: sum(episode_losses(network, [episode], weights).values()).backward())  # type: ignore[union-attr]
    bare = network.encoder.transformer
    bare.config._attn_implementation = "sdpa"
    pieces = sum(len(network.encoder.pieces(word)[0]) for s in support for word in s.words)
    ids = torch.ones(len(support), pieces // len(support) + 2, dtype=torch.long, device=bare.device)

    def step() -> None:
        with mixed_precision(bare.device):
            output = bare(ids).last_hidden_state
        output.sum().backward()

    return seconds(step) / ours


def main(data: Path, results: Path, device: str = "cpu", million: int = 1_000_000) -> None:
    """Time on the test text of the seven in DATA, and write RESULTS (JSON)."""
    figures: dict[str, float] = {}

    def note(name: str, value: float) -> None:
        figures[name] = round(value, 2)
        print(f"{name}: {value:,.2f}", flush=True)
        results.write_text(json.dumps(figures, indent=1) + "\n")

    if device != "cpu":
        spacy.require_gpu()
    rng, domains = random.Random(0), find_domains(data, "test", only="the seven")
    sentences = rng.sample([s for d in domains for s in d.scored[:400]], TEXTS)
    texts = [" ".join(s.words) for s in sentences]
    short = next(text for text in texts if len(text.split()) == 20)
    support = rng.sample(domains[0].train, 30)
    large = max(domains, key=lambda domain: len(domain.train)).train

    for kind in ["fp32", "int8"] if device == "cpu" else []:
        baseline = gliner_small(kind == "int8")
        runs = (partial(baseline, batch_size=size) for size in (8, 8, 16, 32))  # type: ignore[call-arg]
        note(
            f"baseline {kind}, words/s",
            max(words_a_second(r, texts[:BASELINE_TEXTS], 1) for r in runs),
        )
        note(f"baseline {kind}, one text, ms", 1000 * seconds(partial(baseline, [short], 1), 10))
    if device == "cpu":
        stock = spacy.load("en_core_web_sm", enable="ner")
        note("en_core_web_sm ner, words/s", through_pipe(stock, texts))

    nlp = taught("prompt_protonet", support)
    note("prompt_protonet, words/s", through_pipe(nlp, texts))
    note("the network alone, words/s", network_alone(nlp, sentences))
    note("prompt_protonet, one text, ms", 1000 * seconds(lambda: nlp(short), 10))
    labels = [*nlp.pipe_labels["prompt_protonet"], *(f"kind {i}" for i in range(100))][:100]
    note(
        "100 labels, words/s",
        through_pipe(taught("prompt_protonet", support, labels=labels, tune_steps=0), texts),
    )
    many = taught("prompt_protonet", rng.sample(large, 1000), tune_steps=1)
    note("1,000 examples, words/s", through_pipe(many, texts))
    for factory in ("fewshot_span_recognizer", "proml_tagger"):
        note(f"{factory}, words/s", through_pipe(taught(factory, support), texts))
    note("training step, share of the bare encoder's speed", training_share(nlp, support))
    note("setting 5,000 examples, s", seconds(lambda: taught("prompt_protonet", large[:5000]), 1))
    if device != "cpu":
        return

    with tempfile.TemporaryDirectory() as folder:
        saved, examples, lines = (Path(folder, name) for name in ("nlp", "examples.jsonl", "texts"))
        examples.write_text("\n".join(map(json.dumps, records(support))))
        lines.write_text("\n".join(texts))
        note("saving, s", seconds(lambda: nlp.to_disk(saved), 1))
        elapsed, megabytes = in_new_process(FIRST_ENTITIES, examples)
        note("add_pipe with 30 examples to first entities, s", elapsed)
        note("add_pipe with 30 examples, peak MB", megabytes)
        for name, source in [("ours", saved), ("en_core_web_sm", "en_core_web_sm")]:
            code = "import spacy, sys; spacy.load(sys.argv[1])('Some text.')"
            note(
                f"new process to first entities, {name}, s",
                seconds(partial(in_new_process, code, source), 2),
            )
        for shape in ("short texts", "one Doc"):
            for words in (million // 10, million):
                elapsed, megabytes = in_new_process(MILLION_WORDS, saved, lines, words, shape)
                note(f"{words:,} words as {shape}, s", elapsed)
                note(f"{words:,} words as {shape}, MB above the Docs", megabytes)


if __name__ == "__main__":
    typer.run(main)
