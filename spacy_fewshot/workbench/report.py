"""An evaluation as one HTML page that needs no network."""

from html import escape
from pathlib import Path

import jinja2
from markupsafe import Markup
from spacy import displacy
from spacy.tokens import Span

from .evaluation import NOTHING, Evaluation, Mistake
from .writing import output_file

GOLD_COLOUR, FOUND_COLOUR = "#c9ecd0", "#ffd9c2"


def _in_context(mistake: Mistake, span: Span | None, colour: str) -> Markup:
    """The words around a mistake, with `span` marked by displaCy."""
    tokens = mistake.span.doc[max(mistake.span.start - 20, 0) : mistake.span.end + 20]
    start, text, ents = tokens.start_char, tokens.text, []
    if span is not None:
        # displaCy escapes the text, and not the label.
        edges = {"start": max(span.start_char - start, 0), "end": span.end_char - start}
        ents = [{**edges, "label": escape(span.label_)}]
    page = {"text": text.replace("\n", " "), "ents": ents}
    options = {"colors": {ent["label"]: colour for ent in ents}}
    return Markup(displacy.render(page, "ent", manual=True, jupyter=False, options=options))


def render_report(evaluation: Evaluation) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    return environment.get_template("report.html").render(
        e=evaluation,
        axis=[*evaluation.labels, NOTHING],
        gold=lambda mistake: _in_context(mistake, mistake.gold, GOLD_COLOUR),
        found=lambda mistake: _in_context(mistake, mistake.found, FOUND_COLOUR),
    )


def write_report(evaluation: Evaluation, path: Path) -> None:
    with output_file(Path(path)) as file:
        file.write(render_report(evaluation).encode())
