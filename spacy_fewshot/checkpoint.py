"""A network as three files: safetensors weights, a tokenizer and a JSON description."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch

from .errors import FewshotError
from .methods.network import Network
from .networks.encoder import Encoder
from .networks.settings import Settings
from .networks.tensors import pack_tensors, unpack_tensors
from .outputs import write_files

FORMAT_VERSION = 3
# The folder of the shipped checkpoints, and the default one.
PRETRAINED = Path(__file__).parent / "pretrained"
SHIPPED = PRETRAINED / "english"
DESCRIPTION, WEIGHTS, TOKENIZER = "network.json", "network.safetensors", "tokenizer.json"
Files = dict[str, bytes]
# For each loaded network that is alive, its weights by their file's checksum.
_loaded: WeakKeyDictionary[Network, tuple[str, dict[str, torch.Tensor]]] = WeakKeyDictionary()


def seal(files: Files, name: str, description: Mapping[str, object]) -> Files:
    """Add the JSON file `name`: the description, the format version and the files' checksums."""
    checksums = {file: hashlib.sha256(data).hexdigest() for file, data in files.items()}
    content = {"format_version": FORMAT_VERSION, **description, "sha256": checksums}
    return {**files, name: json.dumps(content, indent=1).encode()}


def unseal(files: Mapping[str, bytes], name: str, source: str) -> dict:
    """The description that `seal` wrote, once its version and checksums are found good."""
    try:
        description = json.loads(files[name])
        version, checksums = int(description["format_version"]), dict(description["sha256"])
    except (KeyError, TypeError, ValueError) as error:
        raise FewshotError(f"{source}: {name} is missing or damaged.") from error
    if version > FORMAT_VERSION:
        raise FewshotError(
            f"{source}: {name} has format version {version}, and this spacy-fewshot reads up to "
            f"{FORMAT_VERSION}. Upgrade spacy-fewshot."
        )
    for file, checksum in checksums.items():
        if file not in files or hashlib.sha256(files[file]).hexdigest() != checksum:
            raise FewshotError(f"{source}: {file} is missing or damaged. Copy or save it again.")
    return description


def to_files(network: Network) -> Files:
    files = {
        WEIGHTS: pack_tensors(network.state_dict()),
        TOKENIZER: network.encoder.pieces.json.encode(),
    }
    description = {"settings": asdict(network.settings), "encoder": network.encoder.config}
    return seal(files, DESCRIPTION, description)


def from_files(files: Mapping[str, bytes], source: str, **overrides: Any) -> Network:
    """`overrides` replace saved settings, such as the radius.

    Networks loaded from the same weights share them, so never change one in place. To train it,
    take its `trainable_copy()`.
    """
    description = unseal(files, DESCRIPTION, source)
    try:
        settings = Settings.from_dict({**description["settings"], **overrides})
        with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random state alone
            tokenizer = files[TOKENIZER].decode()
            network = Network(Encoder.from_config(description["encoder"], tokenizer, settings))
        checksum = description["sha256"][WEIGHTS]
        weights = dict(_loaded.values()).get(checksum) or unpack_tensors(files[WEIGHTS])
        network.load_state_dict(weights, assign=True)
    except (KeyError, TypeError, RuntimeError) as error:
        raise FewshotError(
            f"{source}: {DESCRIPTION} and the settings do not fit the weights."
        ) from error
    _loaded[network] = checksum, weights
    return network.eval()


def read_files(folder: Path) -> Files:
    return {path.name: path.read_bytes() for path in folder.glob("*") if path.is_file()}


def save(network: Network, folder: Path) -> None:
    write_files(folder, to_files(network))


def load(folder: Path, **overrides: Any) -> Network:
    """Open a checkpoint folder, or a saved pipeline that holds exactly one of our components.

    The weights are shared, as `from_files` tells.
    """
    found = [folder / DESCRIPTION] if (folder / DESCRIPTION).is_file() else []
    found = found or sorted(folder.glob(f"*/{DESCRIPTION}"))
    if not found:
        raise FewshotError(f"{folder} is no checkpoint: it has no {DESCRIPTION}.")
    if len(found) > 1:
        choices = ", ".join(str(path.parent) for path in found)
        raise FewshotError(f"{folder} holds several networks. Name one of: {choices}.")
    return from_files(read_files(found[0].parent), str(found[0].parent), **overrides)
