"""Saving a pipeline into a folder that may hold an older one, and files of the user's."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language

from .. import checkpoint, outputs
from ..errors import FewshotError
from ..pipeline import saving
from ..pipeline.pipe import FewshotPipe

# The keys of meta.json that spaCy derives from a pipeline. The others are the user's to fill in.
DERIVED = {"lang", "spacy_version", "spacy_git_version", "vectors", "labels", "performance"}
DERIVED |= {"pipeline", "components", "disabled", "factories", "_sourced_vectors_hashes"}
UNSET = (None, "", "pipeline", "0.0.0")


def check_destination(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not is_free and not outputs.is_pipeline(folder):
        raise FewshotError(f"{folder} exists and is no saved pipeline. Choose another folder.")


def _read_json(path: Path) -> dict[str, Any]:
    """Empty where the file is missing or damaged, which a new save should mend."""
    with suppress(OSError, TypeError, ValueError):
        return dict(srsly.read_json(path))
    return {}


def _component_files(folder: Path) -> Iterator[Path]:
    """The files that our components of the pipeline in `folder` say they wrote."""
    for component in _read_json(folder / "meta.json").get("components", ()):
        for description in (saving.DESCRIPTION, checkpoint.DESCRIPTION):
            if checksums := _read_json(folder / component / description).get("sha256"):
                yield from (Path(Path(component).name, Path(x).name) for x in checksums)
                yield Path(Path(component).name, description)


def _users_meta(nlp: Language, folder: Path) -> dict[str, Any]:
    """The name, version and so on in `folder`, unless the caller has set others on `nlp`."""
    loaded = _read_json(nlp.path / "meta.json") if nlp.path else {}
    return {
        key: value
        for key, value in _read_json(folder / "meta.json").items()
        if key not in DERIVED
        and value not in UNSET
        and nlp.meta.get(key) in (*UNSET, loaded.get(key))
    }


def _needed_strings(nlp: Language) -> list[str]:
    """Labels, and the words of any vectors. spaCy adds other strings as it meets them."""
    strings = nlp.vocab.strings
    labels = {str(x) for _, pipe in nlp.components for x in getattr(pipe, "labels", ())}
    keys = getattr(nlp.vocab.vectors, "key2row", ())
    return sorted(labels.union(strings[key] for key in keys if key in strings))


def save(nlp: Language, folder: Path | str, keep_examples: bool = True) -> None:
    """Save whole or not at all. In an older pipeline's folder, the user's files and name stay."""
    folder = Path(folder)
    check_destination(folder)
    for _, pipe in nlp.components:
        if isinstance(pipe, FewshotPipe) and not keep_examples:
            pipe.forget_examples()
    with outputs.output_folder(folder, list(_component_files(folder))) as new:
        nlp.to_disk(new)
        meta = _read_json(new / "meta.json") | _users_meta(nlp, folder)
        srsly.write_json(new / "meta.json", meta)
        if not keep_examples:  # the vocabulary has the words of every text that was ever tagged
            srsly.write_json(new / "vocab" / "strings.json", _needed_strings(nlp))
