"""Everything that a user waits for, beside the baselines. Leave the machine idle."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from statistics import mean
from typing import Any
from unittest import mock

import spacy
import torch
import typer

from spacy_fewshot import checkpoint
from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.data.words import split_text
from spacy_fewshot.methods.network import for_inference
from spacy_fewshot.networks import int8

from . import scoring
from .baseline import Tagger, ettin_bi_encoder, gliner_small
from .timing import (
    Bench,
    in_new_process,
    seconds,
    taught,
    through_pipe,
    words_a_second,
    write_records,
)

PEERS: dict[str, Callable[[], Tagger]] = {
    "GLiNER-small's architecture": gliner_small,
    "GLiNER-small's architecture in int8": partial(gliner_small, int8=True),
    "Ettin-32M bi-encoder": ettin_bi_encoder,
}
# With these, torch and its libraries use no later instructions.
ONLY_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
}
AS_AVX2 = ONLY_AVX2.items() <= os.environ.items()
MODE = "AVX2: " if AS_AVX2 else ""
TWO_PAGES = 900  # words
FIRST_ENTITIES = "import spacy, sys; spacy.load(sys.argv[1])('Some text.'); print(peak())"
FIRST_FIT = """
import sys, time, spacy
start = time.perf_counter()
nlp = spacy.blank("en")
nlp.add_pipe("prompt_protonet", config=dict(zip(("examples", "unlabelled"), sys.argv[1:])))
nlp("Some text.")
print(time.perf_counter() - start, peak())
"""
MANY_WORDS = """
import json, sys, time, spacy
nlp = spacy.load(sys.argv[1])
nlp.max_length = 10**8
lines = [json.loads(line)["text"] for line in open(sys.argv[2], encoding="utf-8")]
nlp(lines[0])
docs = [nlp.make_doc(text) for text in ([" ".join(lines)] if sys.argv[3] == "one Doc" else lines)]
before, start = peak(), time.perf_counter()
list(nlp.pipe(docs))
print(time.perf_counter() - start, peak() - before)
"""


def _time_peer(bench: Bench, build: Callable[[], Tagger]) -> list[float]:
    peer, texts = build(), bench.texts[: bench.scaled(96)]
    one_text = seconds(partial(peer, [bench.short_text], 1), 10)
    runs = (lambda batch, size=size: peer(batch, size) for size in (8, 16, 32))
    return [max(words_a_second(run, texts, 1) for run in runs), 1000 * one_text]


def _time_pipeline(bench: Bench, load: Callable[[], Any]) -> list[float]:
    nlp = load()
    return [through_pipe(nlp, bench.texts), 1000 * seconds(lambda: nlp(bench.short_text), 50)]


def tagging(bench: Bench) -> None:
    systems = {"prompt_protonet": partial(_time_pipeline, bench, lambda: bench.nlp)}
    if not torch.cuda.is_available():
        stock = partial(spacy.load, "en_core_web_sm", enable="ner")
        systems["en_core_web_sm's ner"] = partial(_time_pipeline, bench, stock)
        systems |= {name: partial(_time_peer, bench, build) for name, build in PEERS.items()}
    for name, measure in systems.items():
        bench.note([f"{MODE}{name}, words/s", f"{MODE}{name}, one text, ms"], measure)


def _as_avx2(section: str, bench: Bench) -> None:
    """The instruction set is chosen when torch is imported, so this takes a new process."""
    arguments = [bench.data, bench.results, "--sections", section, "--share", bench.share]
    command = [sys.executable, "-m", "benchmarks.speed", *arguments, "--scratch", bench.scratch]
    subprocess.run([*map(str, command)], env=os.environ | ONLY_AVX2, check=True)


def start(bench: Bench) -> None:
    def measure(source: Callable[[], object]) -> list[float]:
        run = partial(in_new_process, FIRST_ENTITIES, source())
        return [seconds(run), *run()]

    sources = {"prompt_protonet": lambda: bench.saved, "en_core_web_sm": lambda: "en_core_web_sm"}
    for name, source in sources.items():
        names = [f"new process to first entities, {name}, {unit}" for unit in ("s", "peak MB")]
        bench.note(names, partial(measure, source))


def quantisation(bench: Bench) -> None:
    """Each domain's one tuned pipeline, served in int8 and in float32."""

    def measure(data: Any) -> list[float]:
        gold, saved = data.scored, bench.scratch / f"{data.name}.bin"
        if not saved.exists():
            nlp = scoring.taught(data, data.supports(5)[0])
            saved.write_bytes(nlp.to_bytes(exclude=["tokenizer"]))
        scores = []
        for in_int8 in (int8.available(), False):
            with mock.patch.object(int8, "available", return_value=in_int8):
                nlp = scoring.blank(data)
                nlp.add_pipe("prompt_protonet")
                nlp.from_bytes(saved.read_bytes(), exclude=["tokenizer"])
                scores.append(scoring.f1(scoring.tag(nlp, gold), gold))
        return scores

    found = scoring.datasets(bench.data, "test", bench.scaled(60_000), scoring.CROSSNER_MIT)
    bench.note(
        [f"{MODE}F1 in int8", f"{MODE}F1 in float32"],
        lambda: [*map(mean, zip(*map(measure, found[: bench.scaled(len(found))]), strict=True))],
    )


def documents(bench: Bench) -> None:
    def measure() -> float:
        found = scoring.datasets(bench.data, "test", bench.scaled(40_000), scoring.DOCUMENTS)
        return through_pipe(bench.nlp, [record.text for data in found for record in data.scored])

    bench.note("raw documents, words/s", measure)


def checkpoints(bench: Bench) -> None:
    @torch.inference_mode()
    def measure(folder: Path) -> float:
        encoder = for_inference(checkpoint.load(folder), {}).encoder
        inputs = encoder.input_builder([split_text(text).sentence for text in bench.texts[:500]])
        return int(inputs.lengths.sum()) / seconds(lambda: encoder.encode(inputs))

    for path in sorted(checkpoint.PRETRAINED.glob(f"*/{checkpoint.DESCRIPTION}")):
        name = path.parent.name
        bench.note(f"the {name} encoder alone, word pieces/s", partial(measure, path.parent))


def learning(bench: Bench) -> None:
    """What depends on the examples and the component."""
    support, few = bench.support, bench.scaled(20)
    large = cache(lambda: max((domain.train for domain in bench.domains), key=len))
    labels = [*bench.domains[0].names, *(f"kind {i}" for i in range(100))][:100]
    pipelines = {
        "100 labels": lambda: taught(support, labels=labels, tune_steps=0),
        "1,000 examples": lambda: taught(large()[: bench.scaled(1000)], tune_steps=1),
        "fewshot_span_recognizer": lambda: taught(support, "fewshot_span_recognizer"),
        "proml_tagger": lambda: taught(support, "proml_tagger"),
    }
    for name, build in pipelines.items():
        bench.note(f"{name}, words/s", lambda build=build: through_pipe(build(), bench.texts))  # type: ignore[misc]

    def fit(examples: list[Record], repeats: int, **config: Any) -> float:
        return seconds(lambda: taught(examples, **config)("Some text."), repeats)

    bench.note(
        "a tuning step, ms",
        lambda: 1000 * (fit(support, 2, tune_steps=1 + few) - fit(support, 2, tune_steps=1)) / few,
    )
    bench.note("setting 5,000 examples, s", lambda: fit(large()[: bench.scaled(5000)], 1))


def teaching(bench: Bench) -> None:
    """From `add_pipe` to the first entities, in a new process."""
    [announcements] = scoring.datasets(bench.data, "test", only="seminars")
    pages = [*islice(_joined(announcements.train, bench.scaled(TWO_PAGES)), 5)]
    unlabelled = write_records(bench.scratch / "unlabelled.jsonl", announcements.train)
    cases = {
        "30 sentences": (bench.support, []),
        "five two-page documents": (pages, []),
        "30 sentences and unlabelled text": (bench.support, [unlabelled]),
    }
    for name, (support, more) in cases.items():
        examples = write_records(bench.scratch / "examples.jsonl", support)
        names = [f"teaching {name}, {unit}" for unit in ("s", "peak MB")]
        bench.note(names, partial(in_new_process, FIRST_FIT, examples, *more))


def _joined(records: Iterable[Record], words: int) -> Iterator[Record]:
    """Records end to end, as documents of at least so many words."""
    text, marks = "", []
    for record in records:
        marks += [Mark(len(text) + a, len(text) + b, label) for a, b, label in record.marks]
        text += record.text + "\n\n"
        if len(text.split()) >= words:
            yield Record(text, tuple(marks))
            text, marks = "", []


def _labelled_words(bench: Bench, words: int) -> Path:
    """A file of the first domain's sentences over and over, each made distinct by a number."""
    records = []
    for number, record in enumerate(cycle(bench.domains[0].scored)):
        records.append(Record(f"{record.text} {number}", record.marks))
        if (words := words - len(records[-1].text.split())) <= 0:
            break
    return write_records(bench.scratch / "words.jsonl", records)


def scale(bench: Bench) -> None:
    def measure(words: int, shape: str) -> list[float]:
        return in_new_process(MANY_WORDS, bench.saved, _labelled_words(bench, words), shape)

    for shape in ("short texts", "one Doc"):
        for words in (bench.scaled(100_000), bench.scaled(1_000_000)):
            names = [f"{words:,} words as {shape}, {x}" for x in ("s", "MB above the Docs")]
            bench.note(names, partial(measure, words, shape))


def commands(bench: Bench) -> None:
    def measure(name: str, words: int) -> float:
        file, output = _labelled_words(bench, words), bench.scratch / f"{name}-{words}.jsonl"
        arguments: dict[str, list[object]] = {
            "tag": [bench.saved, file, "-o", output],
            "build": [file, "-o", output.with_suffix("")],
            "evaluate": [bench.saved, file],
            "suggest": [bench.saved, file, "-o", output],
            "convert": [file, output.with_suffix(".spacy")],
        }
        command = [sys.executable, "-m", "spacy_fewshot", name, *map(str, arguments[name])]
        return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), 1)

    for words in (100, bench.scaled(1_000_000)):
        for name in ("tag", "build", "evaluate", "suggest", "convert"):
            bench.note(f"`{name}` on {words:,} words, s", partial(measure, name, words))


SECTIONS: dict[str, Callable[[Bench], None]] = {
    "tagging": tagging,
    "avx2": partial(_as_avx2, "tagging"),
    "start": start,
    "quantisation": quantisation,
    "avx2_quantisation": partial(_as_avx2, "quantisation"),
    **{run.__name__: run for run in (documents, checkpoints, teaching, learning, scale, commands)},
}
GROUPS = {"core": ["tagging", "avx2", "start"], "all": list(SECTIONS)}


def main(
    data: Path,
    results: Path,
    sections: str = typer.Option("core", help=f"With commas: {', '.join([*GROUPS, *SECTIONS])}."),
    share: float = typer.Option(1.0, help="Do this share of the work, to check that it runs."),
    scratch: Path | None = None,
) -> None:
    """Time on the datasets under DATA, and add to RESULTS (JSON) the figures that it lacks."""
    chosen = [SECTIONS[x] for name in sections.split(",") for x in GROUPS.get(name, [name])]
    if torch.cuda.is_available():
        spacy.require_gpu()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(data, results, scratch or Path(folder), share)
        bench.scratch.mkdir(parents=True, exist_ok=True)
        for section in chosen:
            section(bench)


if __name__ == "__main__":
    typer.run(main)
