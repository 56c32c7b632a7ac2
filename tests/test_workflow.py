"""The training workflow on a tiny encoder. Its commands run in this process, to start quickly."""

import json
import math
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest
import spacy
from conftest import EXAMPLES, ROOT, TEXTS, found
from weasel.cli import run
from weasel.util import commands, load_project_config

from spacy_fewshot import checkpoint
from spacy_fewshot.data.types import Episode
from spacy_fewshot.papers.protocols import evaluate_episodes
from spacy_fewshot.papers.systems import assemble
from spacy_fewshot.pipeline.docbins import load_episodes
from spacy_fewshot.unquote import unquote

STEPS = 30
PATHS = ("train", "dev", "test", "names", "configs", "encoder", "few_nerd", "pretrain_data")


def run_here(command, capture=False):
    _, flag, module, *arguments = command
    assert flag == "-m"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "argv", [module, *arguments])
        patch.delitem(sys.modules, module, raising=False)
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    assert not stop.value.code


def copy_project(folder):
    """Returns the variables for a copy whose paths have spaces."""
    shutil.copytree(ROOT / "assets/sample", folder / "Ann's data")
    shutil.copytree(ROOT / "configs", folder / "my configs")
    shutil.copy(ROOT / "project.yml", folder)
    parts = {part: f"Ann's data/{part}.txt" for part in ("train", "dev", "test")}
    return {**parts, "names": "Ann's data/names.json", "configs": "my configs"}


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_encoder):
    """After the whole workflow, with its commands split as on Windows."""
    folder = tmp_path_factory.mktemp("project")
    variables = copy_project(folder) | dict(
        encoder=tiny_encoder,
        steps=STEPS,
        eval_frequency=STEPS,
        tune_steps=1,
        train_episodes=1,
        dev_episodes=1,
        test_episodes=2,
    )
    # An untrained encoder needs a higher rate than the configs'.
    rate = "--training.optimizer.learn_rate"
    faster = f"{rate}.initial_rate 0.01 {rate}.warmup_steps 1"
    start = subprocess.run

    def build_here(command, **options):
        return start([*command, "--no-isolation"] if "build" in command else command, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(commands, "is_windows", True)
        patch.setattr(run, "run_command", run_here)
        patch.setattr(subprocess, "run", build_here)
        patch.setenv("SPACY_CONFIG_OVERRIDES", faster)
        run.project_run(folder, "all", overrides={f"vars.{k}": v for k, v in variables.items()})
    return folder


def test_both_platforms_pass_the_same_whole_paths(tmp_path, monkeypatch):
    copy_project(tmp_path)
    config = load_project_config(tmp_path, overrides={f"vars.{x}": f"Ann's {x}" for x in PATHS})

    def arguments(line, is_windows):
        monkeypatch.setattr(commands, "is_windows", is_windows)
        words = commands.split_command(line)
        return [*map(unquote, words)] if words[2] == "spacy_fewshot.unquote" else words

    passed = set()
    for line in (line for command in config["commands"] for line in command["script"]):
        assert arguments(line, True) == arguments(line, False)
        passed |= {word.split("/")[0] for word in arguments(line, False) if "Ann" in word}
    assert passed == {f"Ann's {x}" for x in PATHS}


def test_pretrain_starts_from_the_commands_own_encoder(tmp_path):
    copy_project(tmp_path)
    [script] = [
        x["script"] for x in load_project_config(tmp_path)["commands"] if x["name"] == "pretrain"
    ]
    assert "spacy_fewshot pretrain" in script[0] and "--encoder" not in script[0]


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["teacher", "student", "classifier"])
def test_the_three_stages_learn_their_episode(project, tiny_network, tmp_path, stage):
    folder = project / "training/sample" / stage / "model-last"
    [(_, pipe)] = spacy.load(folder).pipeline
    assert pipe.network.settings.heads == (pipe.head,)
    checkpoint.save(tiny_network(**vars(pipe.network.settings)), tmp_path)
    [episode] = load_episodes(project / "corpus/sample/train")
    part, measure = "classifier", "f1"
    if pipe.head == "recognizer":  # which trains on the support set alone
        part, measure, episode = (
            "recognizer",
            "span_f1",
            Episode(episode.support, episode.support, episode.names),
        )
    before, after = (
        evaluate_episodes(assemble(**{part: model}, tune_steps=0), [episode])[measure]
        for model in (tmp_path, folder)
    )
    assert before < 80 < after


@pytest.mark.slow
def test_proml_learns_its_episode(project):
    """Its loss starts at the logarithm of the support's words, and ends at that of a tag's."""
    pipe = spacy.load(project / "training/sample/proml/model-last").get_pipe("proml_tagger")
    [episode] = load_episodes(project / "corpus/sample/train")
    [loss] = pipe.method.loss([episode], pipe.method.loss_weights).values()
    assert loss.item() < math.log(sum(map(len, episode.support))) - 0.5


@pytest.mark.slow
def test_evaluation_leaves_metrics(project):
    for system in ("three_stage", "proml"):
        assert json.loads((project / f"metrics/sample/{system}.json").read_text())["episodes"] == 2


@pytest.mark.slow
def test_the_package_is_the_pipeline(project, tmp_path, monkeypatch):
    [wheel] = project.glob("packages/*/dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    metadata = next(tmp_path.glob("*.dist-info/METADATA")).read_text()
    assert "spacy-fewshot" in metadata.replace("_", "-")
    monkeypatch.syspath_prepend(tmp_path)
    results = []
    for source in ("en_fewshot_sample", project / "training/sample/three_stage"):
        nlp = spacy.load(source, config={"components.fewshot_span_recognizer.threshold": 0.0})
        for _, pipe in nlp.pipeline:
            pipe.set_examples(EXAMPLES)
        results.append(found(nlp(TEXTS[0])))
    assert results[0] == results[1] and results[0][0]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/**/*.cfg")), ids=lambda x: f"{x.parent.name}/{x.stem}"
)
def test_configs_are_valid(path):
    config = spacy.util.load_config(path)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    assert nlp.pipe_names == config["nlp"]["pipeline"]
    schema = spacy.schemas.ConfigSchemaTraining
    training = spacy.util.registry.resolve(nlp.config.interpolate()["training"], schema=schema)
    assert training["optimizer"].b2 == config["training"]["optimizer"]["beta2"]
