from pathlib import Path

from setuptools import find_packages, setup

TEACH = ["flask>=3", "waitress>=3"]
TRAIN = ["spacy-transformers>=2.0.3", "build"]

setup(
    name="spacy-fewshot",
    version="0.3.0",
    description="Few-shot named entity recognition for spaCy: five examples in, doc.ents out",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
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
        "torch>=2.13",
        "transformers>=5.16,<6",
        "openpyxl>=3.1",
        "regex>=2023.10",
        "srsly>=2.5",
        "typer>=0.20",
        # These come with those above, and are imported directly.
        "jinja2",
        "markupsafe",
        "numpy",
        "safetensors",
        "tokenizers",
        "tqdm",
    ],
    extras_require={
        "cuda12x": ["cupy-cuda12x"],
        "teach": TEACH,
        "train": TRAIN,
        "benchmark": ["gliner", "matplotlib", "scikit-learn"],
        "test": [*TEACH, *TRAIN, "hypothesis", "playwright", "pytest", "seqeval"],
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
