"""`python -m spacy_fewshot.unquote MODULE ARGUMENTS` runs a module as `python -m` does.

project.yml needs it. A path with spaces must be quoted there, and on Windows `spacy project run`
passes the quotes on as part of the argument. This takes them off.
"""

import re
import runpy
import sys


def unquote(argument: str) -> str:
    return re.sub(r'^"(.*)"$', r"\1", argument)


if __name__ == "__main__":
    sys.argv = [*map(unquote, sys.argv[1:])]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
