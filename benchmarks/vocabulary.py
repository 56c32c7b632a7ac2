"""What pruning the multilingual vocabulary costs each language."""

from itertools import islice
from pathlib import Path

import typer
from tokenizers import Tokenizer

from spacy_fewshot import checkpoint
from spacy_fewshot.data.corpus import json_lines
from spacy_fewshot.methods.network import Network
from spacy_fewshot.networks.encoder import Encoder

from .results import table

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SENTENCES = 500
SHIPPED = checkpoint.PRETRAINED / "multilingual"
EMBEDDINGS = "encoder.transformer.embeddings.word_embeddings.weight"
app = typer.Typer()


@app.command()
def pieces(files: list[Path], pruned: Path = SHIPPED) -> None:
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


@app.command()
def restore(output: Path, pruned: Path = SHIPPED) -> None:
    """Save the checkpoint with the encoder's whole, unrounded vocabulary, to score it.

    Training never changes the embeddings, so they fit. The other weights learnt on pruned text.
    """
    trained = checkpoint.load(pruned)
    network = Network(Encoder.from_pretrained(ENCODER, trained.settings))
    network.load_state_dict(
        trained.trainable_copy().state_dict() | {EMBEDDINGS: network.state_dict()[EMBEDDINGS]}
    )
    checkpoint.save(network, output)


if __name__ == "__main__":
    app()
