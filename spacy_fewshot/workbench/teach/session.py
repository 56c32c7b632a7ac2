"""One run of `teach`: the labels, the answers, and which passage comes next."""

import copy
import threading
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from ...data.formats.offsets import trimmed, whole_words
from ...data.labels import clean_label, label_names, plain_words
from ...data.records import Mark, Record
from ...data.types import Sentence
from ...errors import FewshotError
from ...pipeline.annotations import Scored
from ...pipeline.pipe import FewshotPipe
from ...pipeline.sources import read_examples
from ...pipeline.support_set import SupportExample
from .. import pipelines
from ..passages import Passage, read_passages
from ..pool import Pool
from .answers import Answer, AnswerFile
from .learner import Learner
from .notes import Notes
from .picker import Picker

# So many of the passages last shown keep others like them from coming next.
LAST_SHOWN = 10


class Conflict(Exception):
    """The answer on disk is not the one that the caller saw."""


def tagger_of(nlp: Language) -> FewshotPipe:
    """The last of our components that writes entities, which is added if there is none."""
    taggers = [pipe for pipe in pipelines.our_pipes(nlp) if pipe.head != "recognizer"]
    if not taggers:
        nlp.add_pipe("prompt_protonet")
        return tagger_of(nlp)
    return taggers[-1]


class Session:
    """Hold `lock` to call anything but `pick`, `tune` and `save`, which are slow and take it
    themselves, briefly."""

    def __init__(self, nlp: Language, pool: Pool, output: Path) -> None:
        self.nlp, self.pool, self.lock = nlp, pool, threading.RLock()
        self.pipe = tagger_of(nlp)
        self.base = self.pipe.support_set
        if self.base.forgotten:
            raise FewshotError(
                "The base was saved without its examples, so it cannot learn more. "
                "Give the examples as --base."
            )
        self._base_sentences = [
            (x.text, x.words(self.pipe.tokenizer).sentence) for x in self.base.examples
        ]
        self.learner = Learner(self.pipe, (sentence for _, sentence in self._base_sentences))
        self.picker = Picker(pool)
        self.file = AnswerFile(output, nlp.make_doc)
        self._notes_path = output.with_name(f".{output.name}.teach")
        # Without its answers, the last session is over.
        self.notes = Notes.read(self._notes_path) if output.exists() else Notes()
        if not output.exists():
            self.file.write({})
        # Old label to new, for tabs that have not heard yet.
        self.renamed: dict[str, str] = {}
        # It grows with each change.
        self.version = 0
        self._shown: dict[int, None] = {}
        # For each text answered in this run, the answers that it had before, for undoing.
        self._replaced: dict[str, list[Answer | None]] = {}
        self._sentences: dict[str, tuple[Answer, Sentence]] = {}
        self._taught = self._ids(example.text for example in self.base.examples)
        self._take_in_file()

    def _ids(self, texts: Iterable[str]) -> set[int]:
        return self.pool.ids(passage.text for passage in read_passages(texts))

    def _take_in_file(self) -> None:
        marked = {label for answer in self.file.answers.values() for label in answer.labels}
        known = {**self.notes.names, **self.base.names}
        self.notes.names = known | label_names(marked - known.keys())
        self._answered = self._ids(self.file.answers)
        self._changed()

    def sync(self) -> None:
        """Takes in what another program has written to the answers' file."""
        if self.file.reload():
            self._take_in_file()

    def _sentence(self, answer: Answer) -> Sentence:
        record = answer.record
        if (known := self._sentences.get(record.text)) and known[0] is answer:
            return known[1]
        example = SupportExample(record.text, record.marks, record.unknown, record.alternatives)
        sentence = replace(example.words(self.pipe.tokenizer).sentence, checked=answer.checked)
        self._sentences[record.text] = answer, sentence
        return sentence

    def _changed(self) -> None:
        answers = self.file.answers
        support = [sentence for text, sentence in self._base_sentences if text not in answers]
        support += filter(len, map(self._sentence, answers.values()))
        self.learner.show(self.notes.names, support)
        self._noted()

    def _noted(self) -> None:
        self.version += 1
        self.notes.write(self._notes_path)

    # Labels.

    @property
    def labels(self) -> list[str]:
        return list(self.notes.names)

    def mentions(self) -> Counter[str]:
        return Counter(m.label for sentence in self.learner.task.support for m in sentence.mentions)

    def known(self, label: str) -> str:
        if (label := self.renamed.get(label, label)) not in self.notes.names:
            raise FewshotError(f"There is no label {label!r}. The labels are {self.labels}.")
        return label

    def add_labels(self, labels: Mapping[str, str]) -> None:
        """Label to plain words. A label that is known changes only if it is given other words."""
        given = {x: words for x, words in labels.items() if x != words or x not in self.notes.names}
        names = label_names({**self.notes.names, **given})
        if names.keys() - self.notes.names.keys():
            self.file.note_checked(self.labels)
        self.notes.names = {x: names[x] for x in (*self.labels, *map(str.strip, given))}
        self.renamed = {old: new for old, new in self.renamed.items() if old not in names}
        self._changed()

    def _own(self, label: str) -> str:
        if (label := self.known(label)) in self.base.names:
            raise FewshotError(f"{label!r} comes from --base, so it cannot be changed here.")
        return label

    def rename_label(self, label: str, name: str) -> None:
        label, name = self._own(label), clean_label(name, "The new name")
        if name == label:
            return
        if name in self.notes.names:
            raise FewshotError(f"There is already a label {name!r}. Choose another name.")
        self.file.rename(label, name)
        words = self.notes.names[label]
        self.notes.rename(label, name, plain_words(name) if words == plain_words(label) else words)
        earlier = {old: name if new == label else new for old, new in self.renamed.items()}
        self.renamed = {old: new for old, new in {**earlier, label: name}.items() if old != new}
        self.renamed.pop(name, None)
        self._changed()

    def remove_label(self, label: str) -> None:
        label = self._own(label)
        if any(label in answer.labels for answer in self.file.answers.values()):
            raise FewshotError(f"Some answers mark {label!r}. Remove those marks first.")
        del self.notes.names[label]
        self.notes.aim = None if self.notes.aim == label else self.notes.aim
        self._changed()

    def aim(self, label: str | None) -> None:
        self.notes.aim = label and self.known(label)
        self._noted()

    # Passages.

    def _wanted(self) -> dict[str, str]:
        return {x: words for x, words in self.notes.names.items() if self.notes.aim in (None, x)}

    def _done(self) -> set[int]:
        return self._taught | self._answered | self.pool.ids(self.notes.skipped)

    def next(self, query: str = "") -> tuple[Passage | None, list[Scored], int]:
        """A passage that no tab has had, the guesses at hand, and how many more match `query`."""
        done, support = self._done(), self.learner.task.support
        closed, matches = done | self._shown.keys(), []
        resumed = set() if self._shown else self.pool.ids([self.notes.current or ""]) - done
        if query:
            matches = [i for i in self.pool.search(query) if i not in done]
            found = next((i for i in matches if i not in closed), self._longest_ago(matches))
        elif resumed:
            found = resumed.pop()
        elif (found := self.picker.take(support, self._wanted(), closed)) is None:
            found = self._longest_ago(self._shown.keys() - done)
        if found is None:
            return None, [], 0
        self._shown.pop(found, None)
        self._shown[found] = None
        passage = self.pool.passages[found]
        self.notes.current = passage.text
        self._noted()
        guesses = [x for x in self.picker.guesses(found) if x.label in self.notes.names]
        return passage, guesses, len(matches)

    def _longest_ago(self, ids: Collection[int]) -> int | None:
        """Passages that were shown and left come again when no others remain."""
        return next((i for i in self._shown if i in ids), None)

    def leave(self, text: str) -> None:
        """A passage was left without an answer, so it may come again."""
        for i in self.pool.ids([text]) - self._done():
            self._shown.pop(i, None)

    def skip(self, text: str) -> None:
        self.notes.skipped.append(text)
        self._noted()

    def marks_of(self, text: str) -> set[Mark] | None:
        answer = self.file.answers.get(text)
        return None if answer is None else set(answer.record.marks)

    def _current(self, marks: Iterable[Mark] | None) -> set[Mark] | None:
        if marks is None:
            return None
        return {mark._replace(label=self.renamed.get(mark.label, mark.label)) for mark in marks}

    def _record(self, text: str, marks: Iterable[Mark]) -> Record:
        """With marks that cut no word, checked as the file will be when it is read."""
        whole = []
        for mark in marks:
            if not 0 <= mark.start < mark.end <= len(text):
                raise FewshotError(f"A mark from {mark.start} to {mark.end} lies outside its text.")
            start, end, label = trimmed(text, mark)
            whole.append(Mark(*whole_words(text, start, end), self.known(label)))
        return read_examples([Record(text, tuple(whole), "This passage")], self.nlp.make_doc)[0]

    def answer(
        self,
        text: str,
        marks: Iterable[Mark],
        guesses: Iterable[Mark] = (),
        seen: Iterable[Mark] | None = None,
        labels: Iterable[str] | None = None,
    ) -> None:
        """`seen` is the answer that this one replaces, and `labels` those that the user had."""
        record, old = self._record(text, marks), self.file.answers.get(text)
        if old and self.marks_of(text) not in (self._current(seen), set(record.marks)):
            raise Conflict
        answer = Answer(record, old.others if old else {})
        checked = {self.renamed.get(x, x) for x in (self.labels if labels is None else labels)}
        is_complete = checked >= self.notes.names.keys()
        self.file.write({text: answer if is_complete else answer.checked_for(checked)})
        self._answered |= self._ids([text])
        if not old:
            self.notes.compare(text, self._current(guesses) or (), record.marks)
        self._replaced.setdefault(text, []).append(old)
        self._changed()

    def undo(self, text: str, accepted: Iterable[Mark] | None) -> None:
        """Takes back a skip, or the answer `accepted` unless it has changed since."""
        if accepted is None:
            self.notes.skipped = [other for other in self.notes.skipped if other != text]
        elif self._replaced.get(text) and self.marks_of(text) == self._current(accepted):
            old = self._replaced[text].pop()
            self.file.write({text: old and old.renamed(self.renamed)})
            if not old:
                self._answered -= self._ids([text])
                self.notes.outcomes.pop(text, None)
        self._shown.update(dict.fromkeys(self.pool.ids([text])))
        self.notes.current = text
        self._changed()

    # The slow work.

    def pick(self) -> bool:
        """One round of the picker. Returns whether it has more to do."""
        if not (latest := self.learner.guesser()):
            return False
        guesser, task = latest
        with self.lock:
            wanted, closed = self._wanted(), self._done() | self._shown.keys()
            shown, turn = list(self._shown)[-LAST_SHOWN:], len(self._shown)
        return self.picker.round(guesser, task.support, wanted, closed, shown, turn)

    def save(self, folder: Path) -> None:
        """The base pipeline, taught every answer."""
        with self.lock:
            if not self.labels:
                raise FewshotError("There is nothing to find yet. Add a label first.")
            nlp, names = copy.deepcopy(self.nlp), dict(self.notes.names)
            records = [answer.record for answer in self.file.answers.values()]
        pipelines.check_destination(folder)
        tagger_of(nlp).add_examples(records, labels=names, partial=False)
        pipelines.save(nlp, folder)
