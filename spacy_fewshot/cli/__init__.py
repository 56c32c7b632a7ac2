"""The `spacy-fewshot` command. Commands import what they need when run, so `--help` is quick."""

import io
import sys
import warnings
from typing import Any

from ..errors import FewshotError
from . import papers
from .workbench import app

app.add_typer(papers.app, name="papers")
app.command()(papers.label_text)
app.command()(papers.pretrain)


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main() -> None:
    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="spacy-fewshot")
    except (FewshotError, OSError) as error:
        sys.exit(f"Error: {error}")
