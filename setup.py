from pathlib import Path

from setuptools import find_packages, setup

TEACH = ["flask>=3", "waitress>=3", "werkzeug"]
# transformers 4.56 is the first to take `dtype`.
TRAIN = ["transformers>=4.56,<6", "build"]

setup(
    name="spacy-fewshot",
    version="0.3.0",
    description="Few-shot named entity recognition for spaCy: five examples in, doc.ents out",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.10",
    packages=find_packages(include=["spacy_fewshot*"]),
    package_data={
        "spacy_fewshot": [
            "py.typed",
            "pretrained/*/*",
            "workbench/*.html",
            *(f"workbench/teach/**/*.{suffix}" for suffix in ("html", "css", "js")),
        ]
    },
    # .ci/run tests on these floors, but for that of tokenizers, which the tests need newer.
    install_requires=[
        # 3.8.0 and 3.8.1 were withdrawn from PyPI.
        "spacy>=3.8.2,<4",
        "thinc>=8.3.0,!=9.*,<11",
        # 2.4 is the first with fused AdamW on a CPU.
        "torch>=2.4",
        "openpyxl>=3.1",
        "regex>=2023.10",
        "safetensors>=0.4.3",
        "srsly>=2.4.8",
        # 1.0 has another interface.
        "tokenizers>=0.20,<1",
        "typer>=0.12.5",
        # These come with spaCy or torch, and are imported directly.
        "filelock",
        "jinja2",
        "markupsafe",
        "numpy",
        "tqdm",
    ],
    extras_require={
        # Pick the one that matches `torch.version.cuda`, since cupy uses torch's CUDA runtime.
        # PyPI's current torch is built for CUDA 13.
        "cuda12x": ["cupy-cuda12x"],
        "cuda13x": ["cupy-cuda13x"],
        "teach": TEACH,
        "train": TRAIN,
        "benchmark": [*TRAIN, "gliner", "matplotlib", "scikit-learn"],
        # setuptools 70.1 builds a wheel without further downloads.
        "test": [
            *TEACH,
            *TRAIN,
            "hypothesis",
            "playwright",
            "pytest",
            "seqeval",
            "setuptools>=70.1",
        ],
    },
    entry_points={
        "console_scripts": ["spacy-fewshot = spacy_fewshot.cli:main"],
        "spacy_factories": [
            "fewshot_span_recognizer = spacy_fewshot.factories:make_span_recognizer",
            "prompt_protonet = spacy_fewshot.factories:make_prompt_protonet",
            "proml_tagger = spacy_fewshot.factories:make_proml_tagger",
        ],
        "spacy_architectures": ["spacy_fewshot.Network.v1 = spacy_fewshot.factories:make_model"],
        "spacy_scorers": [
            "spacy_fewshot.boundary_scorer.v1 = spacy_fewshot.factories:make_boundary_scorer"
        ],
    },
)
