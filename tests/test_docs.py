"""The examples in the docs run. A block that needs a package is marked `<!-- needs NAME -->`."""

import importlib.util
import re
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT

BLOCK = re.compile(r"(?:<!-- needs (\w+) -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)
PAGES = ["README.md", "docs/tutorial.md", "docs/reference.md", "docs/integrations.md"]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, monkeypatch):
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    blocks = BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))
    assert blocks
    scope, missing = {"__name__": "__main__"}, []
    for needs, language, code in blocks:
        if needs and not importlib.util.find_spec(needs):
            missing.append(needs)
        elif language == "python":
            exec(code, scope)
        else:
            for arguments in re.findall(r"(?:^|&& )spacy-fewshot (.*)", code, re.MULTILINE):
                command = [sys.executable, "-m", "spacy_fewshot", *shlex.split(arguments)]
                subprocess.run(command, check=True, timeout=180)
    if missing:
        pytest.skip(f"ran all but the blocks that need {missing}")
