"""A component's own files, which lie beside its checkpoint's."""

from collections.abc import Mapping
from typing import NamedTuple

import srsly
from thinc.api import get_torch_default_device

from ..errors import FewshotError
from ..methods.base import State
from ..networks.network import Network
from ..runtime.checkpoint import Files, seal, unseal
from ..runtime.tensors import pack_tensors, unpack_tensors
from .lesson import Lesson

DESCRIPTION, LESSON, FITTED = "component.json", "examples.json", "fitted.safetensors"
TUNED = "tuned/"


class Saved(NamedTuple):
    lesson: Lesson
    state: State | None
    thresholds: dict[str, float] | None
    forgotten: bool


def pack_state(state: State | None) -> bytes:
    if state is None:
        return b""
    return pack_tensors({**state.tensors, **{TUNED + k: v for k, v in state.tuned.items()}})


def unpack_state(data: bytes, network: Network, names: Mapping[str, str]) -> State:
    state = State(network, names)
    for key, tensor in unpack_tensors(data).items():
        into = state.tuned if key.startswith(TUNED) else state.tensors
        into[key.removeprefix(TUNED)] = tensor.to(get_torch_default_device())
    return state


def to_files(saved: Saved) -> Files:
    files = {LESSON: saved.lesson.to_json(), FITTED: pack_state(saved.state)}
    return seal(files, DESCRIPTION, {"thresholds": saved.thresholds, "forgotten": saved.forgotten})


def from_files(files: Files, source: str, network: Network) -> Saved:
    description = unseal(files, DESCRIPTION, source)
    lesson = Lesson.from_json(files[LESSON])
    state = unpack_state(files[FITTED], network, lesson.names) if files[FITTED] else None
    return Saved(lesson, state, description["thresholds"], description["forgotten"])


def unpack(data: bytes, source: str) -> Files:
    try:
        return dict(srsly.msgpack_loads(data))
    except (TypeError, ValueError) as error:
        raise FewshotError(f"{source}: the saved bytes are damaged.") from error
