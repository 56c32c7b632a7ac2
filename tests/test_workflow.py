"""The training workflow, on a tiny encoder."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
import spacy
from conftest import EXAMPLES, ROOT, TEXTS, build, found


@pytest.fixture(scope="module")
def project(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("project")
    for name in ("assets", "configs"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "project.yml", folder)
    variables = dict(encoder=tiny_encoder, steps=4, eval_frequency=4, tune_steps=1, test_episodes=2)
    overrides = [f"--vars.{name}={value}" for name, value in variables.items()]
    command = [sys.executable, "-m", "spacy", "project", "run", "all", ".", *overrides]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=500)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder


@pytest.mark.parametrize(
    "stage, factory, config",
    [
        ("teacher", "fewshot_span_recognizer", {}),
        ("student", "fewshot_span_recognizer", {}),
        ("classifier", "prompt_protonet", {"candidates": "ents"}),
        ("proml", "proml_tagger", {}),
    ],
)
def test_each_stage_loads_and_is_a_checkpoint(project, stage, factory, config):
    folder = project / "training/sample" / stage / "model-best"
    loaded = spacy.load(folder).get_pipe(factory)
    assert loaded.network.settings.heads == (loaded.head,)
    assert (
        build(factory, checkpoint=str(folder), **config).get_pipe(factory).network.encoder.size
        == 48
    )


def test_evaluation_leaves_metrics(project):
    for system in ("three_stage", "proml"):
        assert json.loads((project / f"metrics/sample/{system}.json").read_text())["episodes"] == 2


def test_the_package_is_the_pipeline(project, tmp_path, monkeypatch):
    [wheel] = project.glob("packages/*/dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert "spacy-fewshot" in next(tmp_path.glob("*.dist-info/METADATA")).read_text().replace(
        "_", "-"
    )
    monkeypatch.syspath_prepend(tmp_path)
    results = []
    for source in ("en_fewshot_sample", project / "training/sample/three_stage"):
        nlp = spacy.load(source, config={"components.fewshot_span_recognizer.threshold": 0.0})
        for _, pipe in nlp.pipeline:
            pipe.set_examples(EXAMPLES)
        results.append(found(nlp(TEXTS[0])))
    assert results[0] == results[1] and results[0][0]


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/**/*.cfg")), ids=lambda path: path.name)
def test_configs_are_complete(path):
    config = spacy.util.load_config(path)
    nlp = spacy.util.load_model_from_config(config, auto_fill=False)
    assert nlp.pipe_names == config["nlp"]["pipeline"]
    spacy.util.registry.resolve(
        config.interpolate()["training"], schema=spacy.schemas.ConfigSchemaTraining
    )
