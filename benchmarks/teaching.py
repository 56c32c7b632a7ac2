"""How much `teach`'s choice of passages helps, with gold labels as the user, and how quick it is.

    python -m benchmarks.teaching DATA results.jsonl

DATA holds `domains/` (tokenised sentences) and `documents/` (our JSONL), each with a folder a task.
"""

import argparse
import json
import random
import statistics
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import spacy

from spacy_fewshot.data.datasets import Dataset
from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.workbench import pipelines
from spacy_fewshot.workbench.passages import Passage, split_passages
from spacy_fewshot.workbench.pool import Pool
from spacy_fewshot.workbench.suggestions import suggest
from spacy_fewshot.workbench.teach.session import Session

from .results import ROOT, Results, Row, table

RECORDED = Results(ROOT / "benchmarks/results/teaching.jsonl")
POSITIVES, ANSWERS = 5, 20
Gold = dict[str, tuple[Mark, ...]]


dataset = cache(Dataset)


def gold_passages(task: Path, label: str) -> Gold:
    """Each passage of `train`, with the mentions of `label` that lie wholly in it."""
    gold = {}
    for record in dataset(task).train:
        end = 0
        for text in split_passages(record.text):
            start = record.text.index(text, end)
            end = start + len(text)
            inside = (
                m for m in record.marks if m.label == label and start <= m.start < m.end <= end
            )
            gold[text] = tuple(Mark(m.start - start, m.end - start, label) for m in inside)
    return gold


def chosen_labels(task: Path, count: int) -> list[str]:
    """Of the labels that ten texts hold, `count` at even steps from the commonest to the rarest."""
    held = Counter(x for record in dataset(task).train for x in {m.label for m in record.marks})
    ranked = sorted((x for x in held if held[x] >= 2 * POSITIVES), key=lambda x: (-held[x], x))
    steps = (len(ranked) * (2 * i + 1) // (2 * count) for i in range(count))
    return list(dict.fromkeys(ranked[step] for step in steps))


def positives(gold: Gold, seed: int) -> list[str]:
    return random.Random(seed).sample([text for text in gold if gold[text]], POSITIVES)


@contextmanager
def new_session(pool: Pool, names: dict[str, str]) -> Iterator[Session]:
    with tempfile.TemporaryDirectory() as folder:
        session = Session(spacy.blank("en"), pool, Path(folder, "answers.jsonl"))
        session.add_labels(names)
        yield session


def offered(session: Session, gold: Gold, count: int) -> list[str]:
    """Answers as the page would: a passage is taken before the last answer has been learnt."""
    texts = []
    while session.pick():
        pass
    for _ in range(count):
        if (passage := session.next()[0]) is None:
            break
        while session.pick():
            pass
        session.answer(passage.text, gold[passage.text])
        texts.append(passage.text)
    return texts


def f1(session: Session, records: Sequence[Record], tune_steps: int | None) -> float:
    """Of a pipeline built from the session's answers, on exact characters."""
    names = session.notes.names
    nlp = pipelines.build(session.file.path, labels=names, tune_steps=tune_steps)
    docs = nlp.pipe(record.text for record in records)
    found = {(i, *x._.fewshot_chars) for i, doc in enumerate(docs) for x in doc.ents}
    gold = {(i, *m[:2]) for i, r in enumerate(records) for m in r.marks if m.label in names}
    return 200 * len(found & gold) / max(len(found) + len(gold), 1)


def simulate(
    task: Path, label: str, split: str, words: int, tune_steps: int | None, seed: int
) -> Row:
    gold, records = gold_passages(task, label), dataset(task, split, 6 * words).scored
    pool, start, row = Pool(map(Passage, gold), seed), positives(gold, seed), {}
    others = [passage.text for passage in pool.passages if passage.text not in start]
    for way in ("ours", "random"):
        with new_session(pool, {label: dataset(task).names[label]}) as session:
            texts = random.Random(seed).sample(others, ANSWERS) if way == "random" else []
            for text in start + texts:
                session.answer(text, gold[text])
            texts = texts or offered(session, gold, ANSWERS)
            row[way] = f1(session, records, tune_steps)
            row[f"{way}_words"] = sum(len(text.split()) for text in texts)
    return row


def governing_law(task: Path, examples: int, seed: int) -> Row:
    """How many of the first ten passages hold a mention, from `teach` and from `suggest`."""
    label = "governing law"
    gold, names = gold_passages(task, label), {label: label}
    start = positives(gold, seed)[:examples]
    with new_session(Pool(map(Passage, gold), seed), names) as session:
        for text in start:
            session.answer(text, gold[text])
        nlp = pipelines.build(session.file.path if start else None, labels=names, tune_steps=0)
        taught = offered(session, gold, 10)
    suggested = suggest(nlp, [x.text for x in dataset(task).train], 10, seed, label=label)
    return {
        "teach": sum(bool(gold[text]) for text in taught),
        "suggest": sum(bool(gold[doc.text]) for doc in suggested),
        "random": 10 * statistics.mean(map(bool, gold.values())),
    }


def latency(task: Path, passages: int, answers: int, trials: int = 10) -> Row:
    """Seconds from accepting to the next passage, and to guesses that have learnt the answer.

    Passages are a task's sentences, numbered. A real server answers, while it picks and tunes.
    """
    from spacy_fewshot.workbench.teach.api import Api
    from spacy_fewshot.workbench.teach.server import listen
    from spacy_fewshot.workbench.teach.workers import Workers

    train = [record for record in dataset(task).train if len(record.text) < 280]
    gold = {
        f"{train[i % len(train)].text} ({i})": train[i % len(train)].marks for i in range(passages)
    }
    labels = {m.label: dataset(task).names[m.label] for record in train for m in record.marks}
    with new_session(Pool(map(Passage, gold)), labels) as session:
        for text in list(gold)[:answers]:
            session.answer(text, gold[text])
        session.learner.guesser()  # loads the network
        workers = Workers(session)
        server, address = listen(Api(session, workers, Path(), threading.Lock()))
        threading.Thread(target=server.run, daemon=True).start()

        def call(action: str, **arguments: object) -> Row:
            headers = {"Content-Type": "application/json"}
            request = Request(f"{address}api/{action}", json.dumps(arguments).encode(), headers)
            return json.load(build_opener(ProxyHandler({})).open(request))

        shown, learnt, text = [], [], call("next")["passage"]["text"]
        for _ in range(trials):
            time.sleep(1)
            started = time.perf_counter()
            call("answer", text=text, spans=[mark._asdict() for mark in gold[text]])
            text = call("next")["passage"]["text"]
            shown.append(time.perf_counter() - started)
            call("guess", text=text)
            learnt.append(time.perf_counter() - started)
        workers.stop()
    times = {"shown": shown, "learnt": learnt}
    return {f"{x}_{of.__name__}": of(times[x]) for x in times for of in (statistics.median, max)}


def teaching(results: Results = RECORDED) -> str:
    def means(name: str, rows: list[Row]) -> list:
        keys = ("ours", "random", "ours_words", "random_words")
        ours, at_random, *words = (statistics.fmean(row[key] for row in rows) for key in keys)
        return [name, len(rows), ours, at_random, ours - at_random, *map(round, words)]

    kinds = {"domains": "sentence domains", "documents": "documents"}
    runs = {name: results.rows(task="answers", kind=kind) for kind, name in kinds.items()}
    header = ["text", "runs", "F1, ours", "F1, random", "gain", "words, ours", "words, random"]
    rare = [
        [row[x] for x in ("examples", "teach", "suggest", "random")]
        for row in results.rows(task="governing_law")
    ]
    times = ("shown_median", "shown_max", "learnt_median", "learnt_max")
    speeds = [
        [f"{row['passages']:,}", row["answers"], *(f"{row[x]:.2f} s" for x in times)]
        for row in results.rows(task="latency")
    ]
    return "\n\n".join(
        [
            table(header, [means(name, rows) for name, rows in runs.items() if rows]),
            table(["examples", "teach", "suggest", "random"], rare),
            table(
                [
                    "passages",
                    "answers",
                    "next passage, median",
                    "slowest",
                    "answer learnt, median",
                    "slowest",
                ],
                speeds,
            ),
        ][: 3 if speeds else 2]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--parts", default="answers,governing_law,latency")
    parser.add_argument("--only", default="", help="Tasks' folders, with commas between.")
    parser.add_argument("--split", default="test")
    parser.add_argument("--labels", type=int, default=1, help="How many of each task.")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--words", type=int, default=20_000, help="How much of a split is scored.")
    parser.add_argument("--tune-steps", type=int)
    args = parser.parse_args()
    results, parts = Results(args.results), args.parts.split(",")
    tasks = [x for kind in ("domains", "documents") for x in sorted((args.data / kind).iterdir())]
    tasks = [
        x
        for x in tasks
        if x.name in args.only.split(",") or not (args.only or x.name.startswith("uner_"))
    ]
    for seed in range(args.seeds):
        for examples in (0, POSITIVES) if "governing_law" in parts else ():
            measure = partial(governing_law, args.data / "documents/ndas", examples, seed)
            results.row({"task": "governing_law", "examples": examples, "seed": seed}, measure)
        settings = {
            "split": args.split,
            "words": args.words,
            "tune_steps": args.tune_steps,
            "seed": seed,
        }
        for task in tasks if "answers" in parts else ():
            for label in chosen_labels(task, args.labels):
                key = {
                    "task": "answers",
                    "kind": task.parent.name,
                    "domain": task.name,
                    "label": label,
                }
                results.row(key | settings, partial(simulate, task, label, **settings))
    for passages, answers in [(1000, 10), (100_000, 500)] if "latency" in parts else ():
        measure = partial(latency, args.data / "domains/bc5cdr", passages, answers)
        results.row({"task": "latency", "passages": passages, "answers": answers}, measure)
    print(teaching(results))


if __name__ == "__main__":
    main()
