"""What pruning the multilingual vocabulary costs each language, in word pieces."""

from itertools import islice
from pathlib import Path

import typer
from tokenizers import Tokenizer

from spacy_fewshot import checkpoint
from spacy_fewshot.data.corpus import json_lines

from .results import table

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SENTENCES = 500


def main(files: list[Path], pruned: Path = checkpoint.PRETRAINED / "multilingual") -> None:
    """Count the pieces of the first sentences of each tokenised file, before and after pruning."""
    whole = Tokenizer.from_pretrained(ENCODER)
    kept, rows = Tokenizer.from_file(str(pruned / checkpoint.TOKENIZER)), []
    for path in files:
        lines = islice(json_lines(path), SENTENCES)
        texts = [(" " * row.get("spaces", True)).join(row["words"]) for row in lines]
        before, after = (
            sum(len(x.encode(text, add_special_tokens=False)) for text in texts)
            for x in (whole, kept)
        )
        rows.append([path.name.split(".")[0], 100 * (after / before - 1)])
    print(table(["text", "more word pieces, %"], rows))


if __name__ == "__main__":
    typer.run(main)
