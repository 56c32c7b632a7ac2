"""The commands that ask the user for more examples."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import FewshotError
from ..outputs import STDIN, protecting, refuse_existing
from .workbench import Format, Inputs, Lang, Output, Pipeline, TextColumn, _pairs
lazy from ..data.text_files import text_files
lazy from ..data.texts import read_texts
lazy from ..workbench import pipelines, suggestions, writing

WholeFiles = Annotated[bool, Option(help="A text file is one text, even if it is not prose.")]


def suggest(
    pipeline: Pipeline,
    inputs: Inputs = None,
    output: Output = None,
    output_format: Format = None,
    count: Annotated[int, Option("--count", "-n", min=1)] = 30,
    label: Annotated[str | None, Option(help="Pick passages for this label alone.")] = None,
    text_column: TextColumn = None,
    whole_files: WholeFiles = False,
    lang: Lang = None,
) -> None:
    """Pick the passages most worth labelling next, with our guesses filled in."""
    inputs = inputs or [STDIN]
    refuse_existing(output)
    with protecting(pipeline, *inputs, output=output):
        chosen = writing.choose_format(output, output_format, "inline")
        rows = read_texts(inputs, whole_files, text_column)
        nlp = pipelines.load_or_build(pipeline, lang)
        docs = suggestions.suggest(nlp, rows, count, label=label)
        labels = pipelines.entity_labels(nlp)
        writing.write(((doc, {}) for doc in docs), output, chosen, labels=labels)


def teach(
    texts: Annotated[list[Path], Argument(help="Text files, JSONL, tables or folders.")],
    output: Annotated[
        Path, Option("--output", "-o", help="A .jsonl file for the answers. Its own are kept.")
    ],
    base: Annotated[
        str | None, Option(help="A pipeline, or a file or folder of examples, to start from.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(help="LABEL or 'LABEL=plain words'. Repeat it. One is aimed at.")
    ] = None,
    save_to: Annotated[
        Path | None, Option(help="The folder for Save. Without it: OUTPUT-pipeline.")
    ] = None,
    text_column: TextColumn = None,
    whole_files: WholeFiles = False,
    lang: Lang = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 is any free port.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Teach on a local page, which guesses, and learns from each answer."""
    if output.suffix.lower() != ".jsonl":
        raise FewshotError(f"Answers are written as JSONL, so {output} must end in .jsonl.")
    # The answers may lie in a folder of texts, and change all the time, so they are passed over.
    with protecting(*(path for path in texts if not path.is_dir()), output=output):
        from ..workbench.teach import run  # not lazy: a missing extra fails before any reading

    own = output.resolve()
    files = [file for path in texts for file in text_files(path) if file.resolve() != own]
    rows = read_texts(files, whole_files, text_column)
    nlp = pipelines.load_or_build(pipelines.base_name(base, lang), lang)
    folder = save_to or output.with_name(f"{output.stem}-pipeline")
    count = run.teach(nlp, rows, output, folder, _pairs(label), port, browser)
    print(f"\n{output} has {count} answers.", flush=True)
    sys.stderr.flush()
    os._exit(0)  # tuning cannot be interrupted, and torch aborts if Python ends under it
