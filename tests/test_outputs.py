"""No command replaces an input, a user's file, or an old output with half a new one."""

# ruff: noqa: F401, F811
import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import spacy
from commands import cli, ruler, ruler_pipeline, tag, tree
from conftest import EXAMPLES, TEXTS, build, ents

from spacy_fewshot import merging, outputs
from spacy_fewshot.cli import main
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.workbench import conversion, evaluation, pipelines, suggestions

linux = pytest.mark.skipif(sys.platform != "linux", reason="forks, and swaps folders")
CHANGES = {"os.rename", "os.link", "os.mkdir", "os.chmod", "os.remove", "os.rmdir", "ctypes.dlsym"}
RENAMES = {"os.rename", "ctypes.dlsym"}


def put(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


@pytest.fixture
def files(cli, tmp_path):
    put({"ex.txt": "\n".join(EXAMPLES), "in.txt": "Red wool\n", "texts/deep/a.txt": "blue\n"})
    put({"m/config.cfg": "", "m/meta.json": "{}", "m/terms.txt": "", "names.json": "{}"})
    put({"a.jsonl": '{"text": "Red", "spans": []}\n', "page.html": "Red"})
    Path("link.txt").symlink_to("in.txt")
    Path("alias").symlink_to("texts")
    os.link("texts/deep/a.txt", "hard.txt")
    return tree(tmp_path)


@pytest.mark.parametrize(
    "command",
    [
        "tag ex.txt in.txt -o ex.txt",
        "tag m a.jsonl -o texts/../a.jsonl",
        "tag m in.txt -o link.txt",
        "tag m link.txt -o in.txt",
        "tag m texts -o hard.txt",
        "tag m alias -o texts/deep/a.txt",
        "tag m -o in.txt",
        "tag ex.ann in.txt -o ex.txt",
        "tag m in.txt -o m/meta.json",
        "evaluate m page.html --report page.html",
        "evaluate ex.txt --report ex.txt",
        "convert a.jsonl a.jsonl",
        "convert . a.jsonl",
        "convert ex.txt names.json --names names.json",
        "convert texts alias --episodes",
        "build m -o m",
        "build ex.txt --unlabelled m -o m",
        "build ex.txt --checkpoint m -o m",
        "build --terms A=in.txt -o in.txt",
    ],
)
def test_an_input_is_refused_as_output_before_any_work(cli, files, tmp_path, monkeypatch, command):
    monkeypatch.delattr(spacy, "load")
    with open("in.txt", "rb") as stdin:
        assert "is also an input" in cli(*command.split(), stdin=stdin, fails=True)
    assert tree(tmp_path) == files


def test_stdout_is_not_appended_to_an_input(files, monkeypatch):
    with open("in.txt", "a") as stdout, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        with pytest.raises(FewshotError, match="also an input"):
            outputs.protecting("link.txt", output=None).__enter__()


def test_an_output_in_an_input_folder_is_never_input_until_it_is_edited(tag, files):
    for name in ("out", "out", "deep/other"):
        tag("texts", "-o", f"texts/{name}.jsonl")
        assert len(Path(f"texts/{name}.jsonl").read_text().splitlines()) == 1
    put({"texts/out.jsonl": '{"text": "corrected"}'})
    assert "is also an input" in tag("texts", "-o", "texts/out.jsonl", fails=True)


@pytest.mark.slow
def test_outputs_in_a_folder_of_examples_are_no_examples(cli, ruler):
    put({"data/ex.txt": "\n".join(EXAMPLES)})
    for _ in range(2):
        with outputs.protecting("data", output=Path("data/model")):
            pipelines.save(ruler, Path("data/model"))
        cli("convert", "data", "data/episodes", "--episodes", "--ways", 2, "--count", 1)
        assert f"Wrote {len(EXAMPLES)} " in cli("convert", "data", "data/all.jsonl")


@pytest.mark.slow
def test_build_replaces_only_its_own_files(cli, tmp_path, monkeypatch):
    put({"ex.txt": "\n".join(EXAMPLES)})
    cli("build", "ex.txt", "-o", "m", "--tune-steps", 0, "--factory", "proml_tagger")
    shutil.copytree("m/proml_tagger", "m/proml_tagger_backup")
    put({"m/proml_tagger/mine.txt": EXAMPLES[0], "m/vocab/my.txt": "a"})
    mine = {k: v for k, v in tree(Path("m")).items() if "_backup" in k or k.endswith(".txt")}
    meta = {"name": "drugs", "version": "1.2.0", "owner": "me"}
    put({"m/meta.json": json.dumps(json.loads(Path("m/meta.json").read_text()) | meta)})
    monkeypatch.chdir("m")
    cli("build", "proml_tagger/mine.txt", "-o", ".", "--tune-steps", 0)
    assert mine.items() <= tree(Path()).items()
    assert os.listdir("proml_tagger") == ["mine.txt"]
    assert meta.items() <= spacy.load(Path.cwd()).meta.items()
    assert sorted(os.listdir(tmp_path)) == ["ex.txt", "m"]


def test_a_version_set_in_python_wins(tmp_path):
    nlp = ruler_pipeline()
    for version in ("1.0.0", "2.0.0"):
        nlp.meta["version"] = version
        pipelines.save(nlp, tmp_path)
    assert json.loads((tmp_path / "meta.json").read_text())["version"] == "2.0.0"


@pytest.mark.slow
def test_a_save_without_examples_holds_none_of_their_words(tmp_path):
    nlp = build(examples=[*EXAMPLES, "Quuxley took [Zorblax](DRUG)."])
    expected = ents(nlp(TEXTS[0]))
    nlp("Quuxley took Zorblax.")
    nlp.disable_pipe("prompt_protonet")
    pipelines.save(nlp, tmp_path)
    nlp.rename_pipe("prompt_protonet", "renamed")
    nlp.disable_pipe("renamed")
    pipelines.save(nlp, tmp_path, keep_examples=False)
    for name, data in tree(tmp_path).items():
        assert not data or not (b"uuxley" in data or b"orblax" in data), name
    loaded = spacy.load(tmp_path)
    loaded.enable_pipe("renamed")
    assert ents(loaded(TEXTS[0])) == expected


def test_outputs_get_ordinary_permissions_or_keep_theirs(tmp_path):
    (tmp_path / "plain").mkdir()
    (tmp_path / "plain/a").touch()
    outputs.write_files(tmp_path / "new", {"a": b"1"})
    for name in ("", "a"):
        assert (tmp_path / "new" / name).stat().st_mode == (
            tmp_path / "plain" / name
        ).stat().st_mode
    (tmp_path / "new/a").chmod(0o600)
    outputs.write_files(tmp_path / "new", {"a": b"2"})
    assert (tmp_path / "new/a").stat().st_mode & 0o777 == 0o600


def _disturbed(action, events, step, how):
    """Runs `action` in a child that fails, or gets a signal, at a step: (reached, succeeded)."""
    read, write = os.pipe()
    if (pid := os.fork()) == 0:
        count = itertools.count()

        def hook(event, args):
            opens = event == "open" and events is CHANGES and args[2] & (os.O_WRONLY | os.O_RDWR)
            if (event in events or opens) and next(count) == step:
                os.write(write, b"!")
                if how == "fail":
                    raise PermissionError(13, "locked")
                os.kill(os.getpid(), how)

        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            sys.addaudithook(hook)
            action()
        except SystemExit as stop:
            os._exit(bool(stop.code))
        except BaseException:
            os._exit(1)
        os._exit(0)
    os.close(write)
    status = os.waitpid(pid, 0)[1]
    with open(read, "rb") as reached:
        return bool(reached.read()), status == 0


def disturb_each_step(action, folder, events, how):
    """Whenever `action` is stopped, `folder` is as it was, or else all that `action` makes it."""

    def visible():
        return {k: v for k, v in tree(folder).items() if not k.startswith(".spacy-fewshot-")}

    old, copy = tree(folder), shutil.copytree(folder, folder.with_name("copy"))
    states = []
    for step in itertools.count():
        reached, succeeded = _disturbed(action, events, step, how)
        states.append((visible(), succeeded))
        if how == signal.SIGTERM or (how == "fail" and not succeeded):
            assert tree(folder) == visible(), f"scratch is left at step {step}"
        if not reached:
            break
        shutil.rmtree(folder)
        shutil.copytree(copy, folder)
    new, succeeded = states.pop()
    assert succeeded and new != old and any(state == old for state, _ in states)
    for step, (state, succeeded) in enumerate(states):
        allowed = [new] if succeeded else [old] if how == "fail" else [old, new]
        assert state in allowed, f"step {step}"


@linux
@pytest.mark.slow
@pytest.mark.parametrize("how", ["fail", signal.SIGTERM, signal.SIGKILL, "fail without swaps"])
def test_a_folder_is_whole_whenever_writing_stops(tmp_path, monkeypatch, how):
    if how == "fail without swaps":  # as on Windows
        how = monkeypatch.setattr(merging, "exchange", lambda *_: os.stat("")) or "fail"
    folder = tmp_path / "here/out"
    outputs.write_files(folder, {"a": b"1", "sub/b": b"2", "sub/mine": b"3", "stale": b"4"})
    new = {"a": b"5", "sub/b": b"6", "more/c": b"7"}
    disturb_each_step(
        lambda: outputs.write_files(folder, new, ["stale"]), folder.parent, CHANGES, how
    )


def test_old_files_outlive_a_failed_rollback(tmp_path, monkeypatch):
    outputs.write_files(tmp_path / "out", {"a": b"old"})
    replace, calls = os.replace, itertools.count()
    monkeypatch.setattr(merging, "exchange", lambda *_: os.stat(""))
    monkeypatch.setattr(os, "replace", lambda *x: os.stat("") if next(calls) else replace(*x))
    with pytest.raises(FewshotError, match="back into it"):
        outputs.write_files(tmp_path / "out", {"a": b"new"})
    assert b"old" in tree(tmp_path).values()


@pytest.fixture(scope="module")
def scores():
    return evaluation.evaluate(build(), EXAMPLES[:1])


@linux
@pytest.mark.slow
@pytest.mark.parametrize("how", ["fail", signal.SIGKILL])
@pytest.mark.parametrize(
    "command",
    [
        "tag m ex.txt -o out.jsonl",
        "tag m ex.txt -o out.xlsx",
        "convert ex.txt out.jsonl",
        "convert ex.txt episodes --episodes --ways 2 --count 1",
        "evaluate m --report out.html",
        "suggest m ex.txt -o new.txt",
        "build ex.txt --factory entity_ruler -o m",
    ],
)
def test_each_command_leaves_old_or_new(tmp_path, monkeypatch, ruler, scores, command, how):
    import openpyxl  # once, and not in each child

    folder = tmp_path / "here"
    names = ["out.jsonl", "out.xlsx", "out.html", "episodes/00000.spacy", "episodes/00001.spacy"]
    names += ["m/config.cfg", "m/meta.json", "m/vocab/strings.json", "m/vocab/mine.txt"]
    put({folder / name: "old" for name in names} | {folder / "ex.txt": "\n".join(EXAMPLES)})
    for module, name in [(pipelines, "build"), (pipelines, "load"), (conversion, "load")]:
        monkeypatch.setattr(module, name, lambda *_, **__: ruler)
    monkeypatch.setattr(pipelines, "load_or_build", lambda *_: ruler)
    monkeypatch.setattr(evaluation, "evaluate", lambda *_, **__: scores)
    monkeypatch.setattr(suggestions, "suggest", lambda *_, **__: [ruler("Red")])
    monkeypatch.setattr(sys, "argv", ["spacy-fewshot", *command.split()])
    disturb_each_step(lambda: (os.chdir(folder), main()), folder, RENAMES, how)
