"""The commands of the working loop."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

app = Typer(
    help="Few-shot named entity recognition for spaCy.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Pipeline = Annotated[str, Argument(help="A saved pipeline, or a file or folder of examples.")]
Inputs = Annotated[
    list[Path] | None, Argument(help="Text files, JSONL or folders. Without any: stdin.")
]
Output = Annotated[Path | None, Option("--output", "-o", help="Without it: stdout.")]
Format = Annotated[
    str | None,
    Option("--format", "-f", help="jsonl, docbin, inline, highlight or label-studio."),
]
Base = Annotated[str, Option(help="A pipeline's name or folder, or a language as in blank:de.")]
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
    whole_files: Annotated[bool, Option(help="A text file is one text, not one a line.")] = False,
    processes: Annotated[int, Option(min=1)] = 1,
) -> None:
    """Find entities. A terminal gets highlighted text, and anything else JSONL."""
    from tqdm import tqdm

    from ..workbench import pipelines, tagging, writing

    on_screen = output is None and sys.stdout.isatty()
    rows = tagging.read_texts(inputs or [tagging.STDIN], whole_files)
    tagged = tagging.tag(pipelines.load_or_build(pipeline), rows, processes)
    tagged = tqdm(tagged, "Tagging", unit=" texts", disable=on_screen or None, leave=False, delay=1)
    writing.write(tagged, output, output_format or ("highlight" if on_screen else None))


@app.command()
def build(
    output: Annotated[Path, Option("--output", "-o", help="The folder to save the pipeline in.")],
    examples: Annotated[Path | None, Argument(help="A file or folder of examples.")] = None,
    base: Base = "blank:en",
    label: Annotated[
        list[str] | None, Option(help="LABEL or 'LABEL=plain words'. Repeat for the whole set.")
    ] = None,
    terms: Annotated[
        list[str] | None, Option(help="LABEL=words.txt, or an entity_ruler pattern file.")
    ] = None,
    partial: Annotated[bool, Option(help="Unmarked text is unknown.")] = False,
    threshold: float | None = None,
    tune_steps: int | None = None,
    checkpoint: str | None = None,
    factory: str = "prompt_protonet",
    keep_examples: Annotated[bool, Option(help="Save the examples' text too.")] = True,
) -> None:
    """Teach a pipeline and save it."""
    from ..workbench import pipelines

    pipelines.check_destination(output)
    nlp = pipelines.build(
        examples,
        base=base,
        labels=_pairs(label) or None,
        terms=pipelines.read_term_files(terms) if terms else None,
        partial=partial,
        factory=factory,
        threshold=threshold,
        tune_steps=tune_steps,
        checkpoint=checkpoint,
    )
    pipelines.save(nlp, output, keep_examples)
    print(f"Saved {output}, which finds {', '.join(pipelines.our_tagger(nlp).labels)}.")


@app.command()
def evaluate(
    pipeline: Pipeline,
    test: Annotated[Path | None, Argument(help="Without it: cross-validation.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Score a pipeline, and name examples that look wrong."""
    from ..workbench import evaluation, pipelines, writing
    from ..workbench.report import write_report

    result = evaluation.evaluate(pipelines.load_or_build(pipeline), test)
    print(writing.dumps(result.to_json()) if as_json else result)
    if report:
        write_report(result, report)


@app.command()
def suggest(
    pipeline: Pipeline,
    inputs: Inputs = None,
    output: Output = None,
    output_format: Format = None,
    count: Annotated[int, Option("--count", "-n", min=1)] = 30,
) -> None:
    """Pick the sentences most worth labelling next, with our guesses filled in."""
    from ..workbench import pipelines, suggestions, tagging, writing

    writing.refuse_existing(output)
    texts = (row["text"] for row in tagging.read_texts(inputs or [tagging.STDIN]))
    docs = suggestions.suggest(pipelines.load_or_build(pipeline), texts, count)
    writing.write(((doc, {}) for doc in docs), output, output_format, default="inline")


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
    base: Base = "blank:en",
) -> None:
    """Convert examples to JSONL, DocBin or episodes."""
    from ..data.episode_files import read_names
    from ..errors import FewshotError
    from ..workbench import conversion

    if not episodes:
        written = conversion.convert(source, output, base=base)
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
        )
    if output:
        print(f"Wrote {written} {'episodes' if episodes else 'examples'} to {output}.")
