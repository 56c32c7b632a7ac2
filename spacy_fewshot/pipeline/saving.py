"""A component's own files, which lie beside its checkpoint's."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import srsly

from .. import checkpoint
from ..checkpoint import Files, seal, unseal
from ..data.records import Mark
from ..errors import FewshotError
from ..methods.base import Method, State
from ..methods.network import Network
from ..networks.tensors import pack_tensors, unpack_tensors
from .support_set import SupportExample, SupportSet

DESCRIPTION, EXAMPLES, FITTED = "component.json", "examples.json", "fitted.safetensors"
Row = dict[str, Any]


class Saved(NamedTuple):
    # None where the weights are left out.
    network: Network | None
    support_set: SupportSet
    state: bytes
    thresholds: dict[str, float] | None

    def excluding(self, exclude: Collection[str]) -> Saved:
        return Saved(
            None if "model" in exclude else self.network,
            forgetting(self.support_set) if "examples" in exclude else self.support_set,
            self.state,
            None if "cfg" in exclude else self.thresholds,
        )


def forgetting(support_set: SupportSet) -> SupportSet:
    return replace(support_set, examples=(), forgotten=True)


def pack_state(state: State | None) -> bytes:
    return b"" if state is None else pack_tensors(state.to_tensors())


def unpack_state(data: bytes, method: Method, names: Mapping[str, str]) -> State:
    return method.state_type.from_tensors(method.network, names, unpack_tensors(data))


def _examples_file(support_set: SupportSet) -> bytes:
    label_sets = list(dict.fromkeys(example.checked for example in support_set.examples))
    content = {
        "names": support_set.names,
        "listed": sorted(support_set.listed),
        "closed": support_set.closed,
        "label_sets": label_sets,
        "examples": [
            {**x._asdict(), "checked": label_sets.index(x.checked)} for x in support_set.examples
        ],
    }
    return json.dumps(content, ensure_ascii=False).encode()


def _in_characters(row: Row) -> Row:
    """Formats 1 and 2 counted in tokens, which they saved beside the text."""
    starts, ends = [], [0]
    for word in row["words"]:
        starts.append(row["text"].index(word, ends[-1]))
        ends.append(starts[-1] + len(word))
    marks = [(starts[start], ends[end], label) for start, end, label in row["mentions"]]
    unknown = [(starts[i], ends[i + 1]) for i in row["unknown"]]
    return {**row, "marks": marks, "unknown": unknown, "alternatives": []}


def _read_examples(data: bytes, description: Row) -> SupportSet:
    content = json.loads(data)
    if description["format_version"] < 3:
        content["examples"] = map(_in_characters, content["examples"])
        content["listed"] = content["names"] if content["closed"] else []
    label_sets = [tuple(labels) for labels in content["label_sets"]]
    examples = (
        SupportExample(
            row["text"],
            tuple(map(Mark._make, row["marks"])),
            tuple(map(tuple, row["unknown"])),
            tuple(tuple(map(Mark._make, group)) for group in row["alternatives"]),
            row["coverage"],
            label_sets[row["checked"]],
        )
        for row in content["examples"]
    )
    names, listed = content["names"], frozenset(content["listed"])
    closed, forgotten = content["closed"], description["forgotten"]
    return SupportSet(tuple(sorted(examples)), names, listed, closed, forgotten)


def to_files(saved: Saved) -> Files:
    description = {
        "thresholds": saved.thresholds,
        "forgotten": saved.support_set.forgotten,
        "model": saved.network is not None,
    }
    own = {EXAMPLES: _examples_file(saved.support_set), FITTED: saved.state}
    network = {} if saved.network is None else checkpoint.to_files(saved.network)
    return {**network, **seal(own, DESCRIPTION, description)}


def from_files(files: Files, source: str, settings: Mapping[str, Any]) -> Saved:
    """`settings` override the saved network's."""
    description, network = unseal(files, DESCRIPTION, source), None
    if description.get("model", True):
        network = checkpoint.from_files(files, source, **settings)
    support_set = _read_examples(files[EXAMPLES], description)
    return Saved(network, support_set, files[FITTED], description["thresholds"])


def unpack(data: bytes, source: str) -> Files:
    try:
        return dict(srsly.msgpack_loads(data))
    except (TypeError, ValueError) as error:
        raise FewshotError(f"{source}: the saved bytes are damaged.") from error
