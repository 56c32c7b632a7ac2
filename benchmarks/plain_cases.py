"""Small cases that any reader gets right. A case counts only if all its entities are exact."""

from pathlib import Path

import spacy
import typer

from spacy_fewshot.data.corpus import json_lines
from spacy_fewshot.data.formats import inline

from .results import Results, Row
from .scoring import tag


def score(row: Row, checkpoint: str | None) -> Row:
    nlp = spacy.blank("en")
    nlp.add_pipe("prompt_protonet", config={"examples": row["examples"], "checkpoint": checkpoint})
    cases, right = [inline.parse(case) for case in row["cases"]], 0
    for case, found in zip(cases, tag(nlp, cases), strict=True):
        right += found.keys() == set(case.marks)
        if found.keys() != set(case.marks):
            print(
                repr(case.text),
                [(case.text[a:b], x, round(p, 2)) for (a, b, x), p in found.items()],
            )
    return {"right": right, "cases": len(cases)}


def main(cases: Path, results: Path, checkpoint: str | None = None) -> None:
    """A line of CASES has a `kind`, and `examples` and `cases` with inline marks."""
    kept = Results(results)
    rows = [
        kept.row({"plain": row["kind"]}, lambda row=row: score(row, checkpoint))  # type: ignore[misc]
        for row in json_lines(cases)
    ]
    print(sum(row["right"] for row in rows), "of", sum(row["cases"] for row in rows))


if __name__ == "__main__":
    typer.run(main)
