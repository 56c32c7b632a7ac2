"""The pictures of docs/papers.md: training curves, and t-SNE of unseen types."""

import random
from collections.abc import Callable
from pathlib import Path

import torch
import typer
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from spacy_fewshot.data.episode_files import read_names
from spacy_fewshot.data.types import Episode, labels_of
from spacy_fewshot.methods.network import Network
from spacy_fewshot.methods.proml import head as proml
from spacy_fewshot.methods.three_stage.protonet import span_edges
from spacy_fewshot.pretraining.start import ENCODER

from .few_nerd.episodes import Mode
from .few_nerd.training import load
from .results import ROOT, Results, Row

DOCS = ROOT / "docs"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")
TITLES = {
    "teacher": "teacher",
    "student": "student",
    "no_prompt": "ProtoNet",
    "classifier": "Prompt-ProtoNet",
    "plain": "plain",
    "proml": "ProML (A+B)",
}
CURVES = {
    "span F1, untuned": ("teacher", "student"),
    "typing F1 on gold spans": ("no_prompt", "classifier"),
    "F1": ("plain", "proml"),
}
TYPES, SENTENCES = 5, 400
Points = tuple[torch.Tensor, torch.Tensor]  # vectors, and their labels' indices or -1


def draw_curves(curves: dict[str, Row]) -> Figure:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    columns = figure.subplots(2, 3, sharex=True).T
    for (top, bottom), (measure, stages) in zip(columns, CURVES.items(), strict=True):
        for stage, colour in zip(stages, COLOURS, strict=False):
            steps, loss, dev = (
                [x[y] for x in curves[stage]["log"]] for y in ("step", "loss", "dev")
            )
            top.plot(steps, loss, "o-", color=colour, label=TITLES[stage])
            bottom.plot(steps, dev, "o-", color=colour)
        top.set(ylabel="training loss")
        top.legend(frameon=False)
        bottom.set(xlabel="step", ylabel=f"dev {measure}")
    return figure


def _span_points(network: Network, episode: Episode) -> Points:
    spans = [{(m.start, m.end): 1.0 for m in sentence.mentions} for sentence in episode.query]
    labels = [[*episode.names].index(m.label) for s in episode.query for m in s.mentions]
    edges = span_edges(network, episode.query, spans)
    return network.protonet.specific(edges).sum(0), torch.tensor(labels)


def _word_points(network: Network, episode: Episode) -> Points:
    """Every word of a mention, and a tenth of the others."""
    [words] = proml.encode(network.encoder, [proml.Text(episode.query, episode.names)])
    tags = proml.io_tags(episode.query, list(episode.names), network.device)
    kept = (tags > 0) | (torch.arange(len(tags)) % 10 == 0)
    return words[kept], tags[kept] - 1


@torch.no_grad()
def draw_tsne(mode: Mode, runs: Path, curves: dict[str, Row]) -> Figure:
    rng, names = random.Random(0), read_names(mode.names)
    sentences = mode.sentences("test")
    labels = sorted(rng.sample(labels_of(sentences), TYPES))
    query = [s for s in sentences if s.mentions and set(labels_of([s])) <= set(labels)]
    episode = Episode([], rng.sample(query, SENTENCES), {x: names[x] for x in labels})
    panels: dict[str, Callable[[Network, Episode], Points]] = {
        "no_prompt": _span_points,
        "classifier": _span_points,
        "plain": _word_points,
        "proml": _word_points,
    }
    figure = Figure(figsize=(8, 7), layout="constrained")
    for axes, (stage, points) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        network = load(runs / mode.name / curves[stage]["run"], "cpu")
        vectors, tags = points(network, episode)
        places = TSNE(random_state=0).fit_transform(vectors.numpy())
        for tag, name in enumerate(["no entity", *episode.names.values()], -1):
            colour = COLOURS[tag] if tag >= 0 else "lightgrey"
            axes.scatter(*places[tags.numpy() == tag].T, s=5, color=colour, label=name)
        axes.set(title=TITLES[stage], xticks=[], yticks=[])
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, markerscale=3
    )
    return figure


def main(data: Path, runs: Path, results: Path, encoder: str = ENCODER) -> None:
    """Draw the last run of `benchmarks.papers few-nerd` with these arguments and the ablations."""
    mode = Mode(data, "inter")
    rows = Results(results).rows(data=mode.name, encoder=encoder)
    curves = {row["curve"]: row for row in rows if "curve" in row}
    draw_curves(curves).savefig(DOCS / "curves.png", dpi=100)
    draw_tsne(mode, runs, curves).savefig(DOCS / "tsne.png", dpi=90)


if __name__ == "__main__":
    typer.run(main)
