"""The commands of the working loop."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ..errors import FewshotError
from ..outputs import STDIN, protecting
lazy from ..data.episode_files import read_names
lazy from ..data.texts import read_texts
lazy from ..progress import Progress
lazy from ..workbench import conversion, evaluation, pipelines, tagging, writing
lazy from ..workbench.report import write_report

app = Typer(
    help="Few-shot named entity recognition for spaCy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Pipeline = Annotated[str, Argument(help="A saved pipeline, or a file or folder of examples.")]
Inputs = Annotated[
    list[Path] | None, Argument(help="Text files, JSONL, tables or folders. Without any: stdin.")
]
Output = Annotated[Path | None, Option("--output", "-o", help="Without it: stdout.")]
Format = Annotated[
    str | None,
    Option(
        "--format",
        "-f",
        help="jsonl, csv, tsv, xlsx, docbin, label-studio, inline, masked or highlight.",
    ),
]
Base = Annotated[str | None, Option(help="A pipeline's name or folder. Without it: a blank one.")]
Lang = Annotated[str | None, Option(help="The language of a blank pipeline, such as de.")]
TextColumn = Annotated[str | None, Option(help="The column or JSON key that holds the texts.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help="The least score of an entity.")]
Names = Annotated[Path | None, Option(help="A JSON object from label to plain words.")]


def _pairs(values: list[str] | None) -> dict[str, str]:
    """`A=b` as {"A": "b"}, and a bare `A` as {"A": "A"}."""
    return {key: value or key for key, _, value in (x.partition("=") for x in values or ())}


@app.command()
def tag(
    pipeline: Pipeline,
    inputs: Inputs = None,
    output: Output = None,
    output_format: Format = None,
    text_column: TextColumn = None,
    whole_files: Annotated[
        bool | None,
        Option(help="A text file is one text, not one a line. The default from folder to table."),
    ] = None,
    best: Annotated[bool, Option(help="In a table, give only each label's best value.")] = False,
    threshold: Threshold = None,
    lang: Lang = None,
    processes: Annotated[int, Option(min=1)] = 1,
) -> None:
    """Find entities. A terminal gets highlighted text, and a pipe JSONL."""
    inputs = inputs or [STDIN]
    with protecting(pipeline, *inputs, output=output):
        on_screen = output is None and sys.stdout.isatty()
        chosen = writing.choose_format(output, output_format, "highlight" if on_screen else "jsonl")
        if chosen not in writing.TABLE_FORMATS:
            if best:
                raise FewshotError("--best is for tables. Add -o out.csv or -o out.xlsx.")
            whole_files = bool(whole_files)
        rows = read_texts(inputs, whole_files, text_column)
        nlp = pipelines.load_or_build(pipeline, lang)
        if threshold is not None:
            pipelines.our_tagger(nlp).threshold = threshold
        with closing(tagging.tag(nlp, rows, processes, transient=True)) as tagged:
            shown = Progress(tagged, "Tagging texts", hidden=on_screen)
            writing.write(shown, output, chosen, labels=pipelines.entity_labels(nlp), best=best)


@app.command()
def build(
    output: Annotated[Path, Option("--output", "-o", help="The folder to save the pipeline in.")],
    examples: Annotated[Path | None, Argument(help="A file or folder of examples.")] = None,
    base: Base = None,
    lang: Lang = None,
    label: Annotated[
        list[str] | None, Option(help="LABEL or 'LABEL=plain words'. Repeat for the whole set.")
    ] = None,
    terms: Annotated[
        list[str] | None, Option(help="LABEL=words.txt, or an entity_ruler pattern file.")
    ] = None,
    unlabelled: Annotated[Path | None, Option(help="Texts like those you will tag.")] = None,
    text_column: TextColumn = None,
    partial: Annotated[bool, Option(help="Unmarked text is unknown.")] = False,
    threshold: Threshold = None,
    tune_steps: int | None = None,
    checkpoint: Annotated[str | None, Option(help="english, multilingual or a folder.")] = None,
    factory: str = "prompt_protonet",
    keep_examples: Annotated[bool, Option(help="Save the examples' text too.")] = True,
) -> None:
    """Teach a pipeline and save it."""
    term_files = (source.partition("=")[2] or source for source in terms or ())
    weights = None if checkpoint in ("english", "multilingual") else checkpoint
    # The base is no input here: saving over it is how a pipeline learns more.
    with protecting(examples, unlabelled, weights, *term_files, output=output):
        pipelines.check_destination(output)
        nlp = pipelines.build(
            examples,
            base=base,
            lang=lang,
            labels=_pairs(label) or None,
            terms=pipelines.read_term_files(terms) if terms else None,
            partial=partial,
            unlabelled=unlabelled,
            text_column=text_column,
            factory=factory,
            threshold=threshold,
            tune_steps=tune_steps,
            checkpoint=checkpoint,
        )
        if not (labels := nlp.pipe_labels.get(factory)):
            raise FewshotError(
                "There is nothing to find. Give marked examples, --terms or --label."
            )
        pipelines.save(nlp, output, keep_examples)
    print(f"Saved {output}, which finds {', '.join(labels)}.")


@app.command()
def evaluate(
    pipeline: Pipeline,
    test: Annotated[Path | None, Argument(help="Without it: cross-validation.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
    lang: Lang = None,
) -> None:
    """Score a pipeline, and name examples that look wrong."""
    with protecting(pipeline, test, output=report):
        if report and (report.is_dir() or report.suffix.lower() not in ("", ".html", ".htm")):
            raise FewshotError(
                f"The report is a web page, and {report} is not. Name an .html file."
            )
        result = evaluation.evaluate(pipelines.load_or_build(pipeline, lang), test)
        print(writing.dumps(result.to_json()) if as_json else result)
        if report:
            write_report(result, report)


@app.command()
def convert(
    source: Annotated[Path, Argument(help="A file or folder in any format that we read.")],
    output: Annotated[Path | None, Argument(help="A .jsonl or .spacy file, or a folder.")] = None,
    episodes: Annotated[bool, Option(help="Write a folder of episodes, as DocBins.")] = False,
    ways: Annotated[int, Option(min=1)] = 5,
    shots: Annotated[int, Option(min=1)] = 1,
    count: Annotated[int | None, Option(min=1, help="Episodes: all, or 1,000 sampled.")] = None,
    names: Names = None,
    hold_out: Annotated[str, Option(help="Labels to leave unmarked, with commas between.")] = "",
    seed: int = 0,
    base: Base = None,
    lang: Lang = None,
    text_column: TextColumn = None,
) -> None:
    """Convert examples to JSONL, DocBin or episodes."""
    with protecting(source, names, base, output=output):
        if not episodes:
            written = conversion.convert(
                source, output, base=base, lang=lang, text_column=text_column
            )
        elif output is None:
            raise FewshotError("Name a folder for the episodes.")
        else:
            written = conversion.convert_to_episodes(
                source,
                output,
                ways=ways,
                shots=shots,
                count=count,
                names=read_names(names),
                hold_out=hold_out.split(","),
                seed=seed,
                base=base,
                lang=lang,
            )
    if output:
        print(f"Wrote {written} {'episodes' if episodes else 'examples'} to {output}.")
