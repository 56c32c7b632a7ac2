"""An evaluation as one HTML page that needs no network."""

from pathlib import Path

import jinja2

from ..data.records import Mark
from ..outputs import output_file
from .comparison import Mistake
from .evaluation import NOTHING, Evaluation
from .suspects import around


def _around(mistake: Mistake, span: Mark) -> tuple[str, str, str]:
    return around(mistake.text, span.start, span.end, 120)


def render_report(evaluation: Evaluation) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    template = environment.get_template("report.html")
    return template.render(e=evaluation, axis=[*evaluation.labels, NOTHING], around=_around)


def write_report(evaluation: Evaluation, path: Path) -> None:
    with output_file(Path(path)) as file:
        file.write(render_report(evaluation).encode())
