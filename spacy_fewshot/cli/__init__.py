"""The `spacy-fewshot` command. Its heavy imports are lazy, so `--help` is quick."""

import io
import logging
import sys
import warnings
from typing import Any

from ..errors import FewshotError
from . import papers, pretraining, teach
from .workbench import app

app.add_typer(papers.app, name="papers")
for command in (
    teach.teach,
    teach.suggest,
    pretraining.label_text,
    pretraining.prune,
    pretraining.pretrain,
    pretraining.average,
    pretraining.calibrate,
):
    app.command()(command)


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    logger, handler = logging.getLogger("spacy_fewshot"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app(prog_name="spacy-fewshot")
    except (FewshotError, OSError) as error:
        sys.exit(f"Error: {error}")
    finally:
        logger.removeHandler(handler)
