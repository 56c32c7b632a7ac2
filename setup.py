from pathlib import Path

from setuptools import find_packages, setup

TEACH = ["flask>=3.1", "waitress>=3.1", "werkzeug"]
TRAIN = ["transformers>=5.27,<6", "build"]

setup(
    name="spacy-fewshot",
    version="0.3.0",
    description="Few-shot named entity recognition for spaCy: five examples in, doc.ents out",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.15",
    packages=find_packages(include=["spacy_fewshot*"]),
    package_data={
        "spacy_fewshot": [
            "py.typed",
            "pretrained/*/*",
            "workbench/*.html",
            *(f"workbench/teach/**/*.{suffix}" for suffix in ("html", "css", "js")),
        ]
    },
    install_requires=[
        "spacy>=3.8.21,<4",
        "thinc>=10,<11",
        "torch>=2.16",
        "openpyxl>=3.1.5",
        "regex>=2027.1",
        "safetensors>=0.8",
        "srsly>=2.5.6",
        # 1.0 has another interface, and transformers does not take it.
        "tokenizers>=0.23.3,<1",
        "typer>=0.37",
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
        "test": [
            *TEACH,
            *TRAIN,
            "hypothesis",
            "playwright",
            "pytest",
            "seqeval",
            "setuptools>=84",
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
