"""A component's own files, which lie beside its checkpoint's."""

from collections.abc import Mapping
from typing import NamedTuple

import srsly

from ..checkpoint import Files, seal, unseal
from ..errors import FewshotError
from ..methods.base import Method, State
from ..networks.tensors import pack_tensors, unpack_tensors
from .support_set import SupportSet

DESCRIPTION, LESSON, FITTED = "component.json", "examples.json", "fitted.safetensors"


class Saved(NamedTuple):
    support_set: SupportSet
    state: State | None
    thresholds: dict[str, float] | None
    forgotten: bool


def pack_state(state: State | None) -> bytes:
    if state is None:
        return b""
    return pack_tensors(state.to_tensors())


def unpack_state(data: bytes, method: Method, names: Mapping[str, str]) -> State:
    return method.state_type.from_tensors(method.network, names, unpack_tensors(data))


def to_files(saved: Saved) -> Files:
    files = {LESSON: saved.support_set.to_json(), FITTED: pack_state(saved.state)}
    return seal(files, DESCRIPTION, {"thresholds": saved.thresholds, "forgotten": saved.forgotten})


def from_files(files: Files, source: str, method: Method) -> Saved:
    description = unseal(files, DESCRIPTION, source)
    support_set = SupportSet.from_json(files[LESSON])
    state = unpack_state(files[FITTED], method, support_set.names) if files[FITTED] else None
    return Saved(support_set, state, description["thresholds"], description["forgotten"])


def unpack(data: bytes, source: str) -> Files:
    try:
        return dict(srsly.msgpack_loads(data))
    except (TypeError, ValueError) as error:
        raise FewshotError(f"{source}: the saved bytes are damaged.") from error
