"""Each loss against a direct, slow transcription of its equation."""

from itertools import product
from math import exp, log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence

from spacy_fewshot.data.types import Episode, Mention, Sentence
from spacy_fewshot.methods.choice import episode_losses
from spacy_fewshot.methods.proml import head as proml
from spacy_fewshot.methods.span_softmax.loss import tagging_loss
from spacy_fewshot.methods.span_softmax.regression import SpanSample, fit
from spacy_fewshot.networks.pieces import SEPARATOR
from spacy_fewshot.networks.settings import LossWeights
from spacy_fewshot.networks.spans import span_losses
from spacy_fewshot.networks.targets import Targets

pytestmark = pytest.mark.usefixtures("float32")


def sentence(text, *mentions, **options):
    return Sentence(tuple(text.split()), tuple(Mention(*m) for m in mentions), **options)


SUPPORT = [
    sentence("Ada King met Bo in Rome", (0, 2, "P"), (3, 4, "P"), (5, 6, "L")),
    sentence("near New York today", (1, 3, "L")),
]
QUERY = [sentence("Cy left Oslo", (0, 1, "P"), (2, 3, "L")), sentence("nothing here")]
EPISODE = Episode(SUPPORT, QUERY, {"L": "town name", "P": "person"})


def shaken(network, seed):
    """Layers that start at zero would hide mistakes."""
    torch.manual_seed(seed)
    for name, parameter in network.named_parameters():
        if not name.startswith("encoder"):
            parameter.data += 0.05 * torch.randn_like(parameter)
    return network


def losses(network, teacher=None, **weights):
    found = episode_losses(network, [EPISODE], LossWeights(**weights), teacher)
    return {name: loss.item() for name, loss in found.items()}


def cells(s):
    return [(i, j) for i in range(len(s)) for j in range(i, len(s))]


@torch.no_grad()
def boundary_scores(network, s):
    h, layer, d = (
        network.encoder([s]),
        network.recognizer.project[0],
        network.settings.boundary_size,
    )
    q, k, v = (layer(h)[:, part] for part in (slice(d), slice(d, 2 * d), 2 * d))
    return {(i, j): float(q[i] @ k[j] + v[i] + v[j]) for i, j in cells(s)}


def test_hard_and_soft_losses(tiny_network):
    student, teacher = (shaken(tiny_network(boundary_size=4), seed) for seed in (1, 2))
    hard = soft = 0
    for s in SUPPORT:
        scores, gold = boundary_scores(student, s), {(m.start, m.end - 1) for m in s.mentions}
        rho = {cell: 1 / (1 + exp(-x)) for cell, x in boundary_scores(teacher, s).items()}
        hard += log(1 + sum(exp(-x) for cell, x in scores.items() if cell in gold))
        hard += log(1 + sum(exp(x) for cell, x in scores.items() if cell not in gold))
        soft += log(1 + sum(exp(-x + log(rho[cell])) for cell, x in scores.items()))
        soft += log(1 + sum(exp(x + log(1 - rho[cell])) for cell, x in scores.items()))
    got = losses(student, teacher, hard=1, soft=0.6, boundaries_on_query=False)
    assert got == pytest.approx({"hard": hard / 2, "soft": 0.6 * soft / 2}, rel=1e-4)


@torch.no_grad()
def test_the_three_protonet_losses(tiny_network):
    network = shaken(tiny_network(heads=("protonet",), name_prompt="sentence"), 1)
    head = network.protonet
    prompt = (SEPARATOR, *sentence("This sentence includes entities : town name , person").words)
    read = [(s, network.encoder([Sentence(s.words + prompt)])) for s in SUPPORT]

    def span(mlp, h, m):
        return mlp(h)[m.start] + mlp(h)[m.end - 1]

    def nll(vector, prototypes, label):
        nearness = {x: exp(-float((vector - c).norm())) for x, c in prototypes.items()}
        return -log(nearness[label] / sum(nearness.values()))

    general = {x: sum(head.general(h)[at] for _, h in read) / 2 for x, at in [("L", -4), ("P", -1)]}
    specific = {
        x: sum(span(head.specific, h, m) for s, h in read for m in s.mentions if m.label == x) / 2
        for x in "LP"
    }
    asked = [(network.encoder([s]), m) for s in QUERY for m in s.mentions]
    expected = {
        "general": sum(nll(span(head.general, h, m), general, m.label) for h, m in asked) / 2,
        "specific": sum(nll(span(head.specific, h, m), specific, m.label) for h, m in asked) / 2,
        "bridge": 0.2 * sum(nll(head.bridge(general[x][None])[0], specific, x) for x in "LP") / 2,
    }
    assert losses(network, general=1, specific=1, bridge=0.2) == pytest.approx(expected, rel=1e-3)


@torch.no_grad()
def test_contrastive_loss(tiny_network):
    network = shaken(tiny_network(gaussian_size=4), 1)

    def read(text, own):
        return network.encoder([sentence(text)], layers=4)[own]

    def prompt_a(s):
        return read("other , town name , person : " + " ".join(s.words), slice(7, None))

    prompt_b = [
        read(
            "[ Ada King | person ] met [ Bo | person ] in [ Rome | town name ]",
            [1, 2, 6, 8, 12, 14],
        ),
        read("near [ New York | town name ] today", [0, 2, 3, 8]),
    ]
    support = 0.7 * torch.cat([*map(prompt_a, SUPPORT)]) + 0.3 * torch.cat(prompt_b)

    def gaussians(words, tags):
        means, variances = network.proml.gaussians(words)
        return [(Normal(m, v.sqrt()), t) for m, v, t in zip(means, variances, tags, strict=True)]

    shown, total = gaussians(support, "PPOPOLOLLO"), 0
    for q, tag in gaussians(torch.cat([*map(prompt_a, QUERY)]), "POLOO"):
        s = [(exp(-(kl_divergence(q, p) + kl_divergence(p, q)).sum() / 2), t) for p, t in shown]
        same = [x for x, t in s if t == tag]
        total -= log(sum(same) / len(same) / sum(x for x, _ in s))
    assert losses(network, contrastive=1)["contrastive"] == pytest.approx(total / 5, rel=1e-3)


def test_neighbour_distances():
    banks = [torch.tensor([[1.0], [3.0], [9.0]]), torch.tensor([[2.0]]), torch.zeros(0, 1)]
    query = torch.tensor([[0.5]])
    assert proml.tag_distances(query, banks, 1).tolist() == [[0.25, 2.25, torch.inf]]
    assert proml.tag_distances(query, banks, 2).tolist() == [[3.25, 2.25, torch.inf]]


@torch.no_grad()
def test_tagging_loss_with_partial_labels(tiny_network):
    network = shaken(tiny_network(), 1)
    s = sentence(
        "Cy left old Oslo",
        (0, 1, "P"),
        coverage=0.5,
        checked=frozenset("P"),
        unknown=frozenset({3}),
    )
    features = network.span_features(network.encoder([s]), network.grid([s]))
    prototypes, total = 0.1 * torch.randn(2, len(network.joint.log_reach)), 0
    for i, j in cells(s):
        vector = features.vectors(torch.tensor([j - i]), torch.tensor([i]))[0]
        place, person = (exp(vector @ prototype) for prototype in prototypes)
        if i == 0:
            allowed = person if j == 0 else 1
        else:
            allowed = 1 + place + person * (1 if j == 3 else 0.5)
        total -= log(allowed / (1 + place + person))
    grid = features.grid
    loss = tagging_loss(
        features.logits(prototypes), Targets.of([s], "LP").evidence(grid), grid.valid
    )
    assert loss.item() == pytest.approx(total / 6, rel=1e-3)


@pytest.mark.parametrize("name", ["names", "fitted", "contrastive"])
def test_episodes_in_a_batch_do_not_meet(tiny_network, monkeypatch, name):
    monkeypatch.setattr("spacy_fewshot.methods.span_softmax.loss.FIT_STEPS", 200)
    network = shaken(tiny_network(), 1)
    episodes = [EPISODE, Episode(QUERY[:1], SUPPORT[1:], {"L": "city"})]

    def loss_and_gradient(batch):
        loss = episode_losses(network, batch, LossWeights(**{name: 1}))[name]
        return loss.item(), torch.autograd.grad(loss, network.encoder.shapes)[0]

    (a, gradient_a), (b, gradient_b) = (loss_and_gradient([episode]) for episode in episodes)
    both, gradient = loss_and_gradient(episodes)
    assert both == pytest.approx((a + b) / 2, rel=0.01)
    assert (gradient - (gradient_a + gradient_b) / 2).norm() < 0.03 * gradient.norm()


def test_a_joint_pass_has_the_papers_losses(tiny_network):
    network = shaken(tiny_network(), 1)
    other = Episode(
        SUPPORT[::-1],
        [sentence("Bo saw Lima today", (0, 1, "P"), (2, 3, "L"))],
        {"L": "city", "P": "man"},
    )
    for on_query in (True, False):
        weights = dict(hard=1, general=1, specific=1, bridge=1, boundaries_on_query=on_query)
        apart, joint = (
            episode_losses(network, [EPISODE, other], LossWeights(names=names, **weights))
            for names in (0, 1)
        )
        for name, loss in apart.items():
            assert joint[name].item() == pytest.approx(loss.item(), rel=1e-3)


def test_the_fit_is_a_minimum_and_its_gradient_is_right():
    torch.manual_seed(0)
    vectors, start = torch.randn(12, 3).double(), torch.randn(1, 3).double().requires_grad_()
    evidence = -1e4 * torch.eye(2).double()[torch.arange(12) % 2]
    sample, reach = SpanSample(vectors, evidence, torch.ones(12).double()), torch.tensor(0.7)
    best = fit(start, sample, reach, 100)
    point = best.detach().requires_grad_()
    prior = ((point - start.detach()) / reach).square().sum() / 2
    (span_losses(vectors @ point.T, evidence).sum() + prior).backward()
    assert point.grad.abs().max() < 0.02
    jacobian = [torch.autograd.grad(x, start, retain_graph=True)[0][0] for x in best[0]]
    for row, column in product(range(3), repeat=2):
        step = 0.3 * torch.eye(3)[column]
        high, low = (fit(start.detach() + x, sample, reach, 100)[0, row] for x in (step, -step))
        assert jacobian[row][column].item() == pytest.approx(float(high - low) / 0.6, abs=0.02)


@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([0.01, 1.0, 3.0]))
def test_the_fit_converges_and_stays_there(seed, spans, scale):
    torch.manual_seed(seed)
    vectors, start = scale * torch.randn(spans, 5), torch.randn(3, 5)
    evidence = -1e4 * (1 - torch.eye(4))[torch.randint(4, (spans,))]
    evidence[::3] = torch.tensor([0, -0.4, 0, -1e4])  # partly labelled
    sample = SpanSample(vectors, evidence, torch.ones(spans))
    best = fit(start, sample, torch.tensor(1.0), 200).requires_grad_()
    (span_losses(vectors @ best.T, evidence).sum() + (best - start).square().sum() / 2).backward()
    assert best.grad.abs().max() < 0.01


def test_a_support_set_that_tells_nothing_gives_a_loss(tiny_network):
    episode = Episode([sentence("no tags here", coverage=0.0)], QUERY, EPISODE.names)
    assert episode_losses(tiny_network(), [episode], LossWeights(fitted=1))["fitted"].isfinite()
