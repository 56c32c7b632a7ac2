"""Formats that we know and do not read, each with what to give us instead."""

import re
from pathlib import Path
from typing import Any, NoReturn

from ...errors import FewshotError
from .files import suffix

SAMPLE_CHARACTERS = 20_000
TO_INLINE = "Write one example a line in a .txt file, with marks such as [ibuprofen](DRUG)."
TO_JSONL = 'Write JSONL: {"text": "...", "spans": [{"start": 0, "end": 4, "label": "DRUG"}]}.'
FROM_RASA = "Copy the examples to a .txt file, one a line, as in: fly to [Rome](city)."

BY_SUFFIX = {
    (".xls", ".xlsm", ".xlsb", ".ods", ".numbers"): ("a spreadsheet", "Save it as .xlsx or .csv."),
    (".parquet", ".arrow"): ("an Arrow or Parquet table", "Save it as JSONL, with `to_json`."),
    (".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz"): ("an archive", "Unpack it."),
    (".doc", ".docx", ".odt", ".rtf", ".pdf"): ("a formatted document", TO_INLINE),
    (".pkl", ".pickle"): ("a pickle", TO_JSONL),
}
BY_TEXT = {
    r"\A\s*#\s*(FORMAT=WebAnno|webanno\.|de\.tudarmstadt)": (
        "WebAnno TSV",
        "Export as CoNLL 2002 instead.",
    ),
    r"^nlu:\s*$|^ *- intent:.*\s+examples:": ("Rasa's NLU data in YAML", FROM_RASA),
    r"^## *(intent|synonym|lookup|regex):": ("Rasa's NLU data in Markdown", FROM_RASA),
    r"\A\s*(\d+)\|t\|.*\s+\1\|a\|": ("PubTator", "Convert it to brat or CoNLL."),
    r"\A\s*<\?xml|<ENAMEX ": ("XML", "Export as CoNLL or JSONL instead."),
    r"<START:\S+> .* <END>": ("OpenNLP's training format", TO_INLINE),
    r"\A\s*T\d+\t\S+ \d+ \d+": ("brat's annotations", "Name it .ann, and put its .txt beside it."),
}
BY_KEYS = {
    ("content", "annotation"): ("a Dataturks export", "Export as Stanford NER format instead."),
    ("paragraphs",): ("spaCy 2's training JSON", "Turn it into a DocBin with `spacy convert`."),
    ("rasa_nlu_data",): ("Rasa's NLU data in JSON", FROM_RASA),
    ("_referenced_fss",): ("UIMA CAS JSON", "Export as CoNLL 2002 instead."),
    ("%FEATURE_STRUCTURES",): ("UIMA CAS JSON", "Export as CoNLL 2002 instead."),
}


class UnknownLayout(FewshotError):
    """A file that holds no examples as we read them. In a folder, it is skipped and named."""


def refuse(where: object, name: str, advice: str) -> NoReturn:
    raise UnknownLayout(f"{where}: this is {name}, which is not read. {advice}")


def check_suffix(path: Path) -> None:
    for suffixes, (name, advice) in BY_SUFFIX.items():
        if suffix(path) in suffixes:
            refuse(path, f"{name} ({suffix(path)})", advice)


def check_text(path: Path, text: str) -> None:
    for pattern, refusal in BY_TEXT.items():
        if re.search(pattern, text[:SAMPLE_CHARACTERS], re.MULTILINE):
            refuse(path, *refusal)
    if suffix(path) in (".yml", ".yaml", ".xml", ".xmi"):
        refuse(path, "XML" if "x" in suffix(path) else "YAML", TO_JSONL)


def check_row(row: dict[str, Any], where: str) -> None:
    for keys, refusal in BY_KEYS.items():
        if "text" not in row and all(key in row for key in keys):
            refuse(where, *refusal)
    notes = row.get("annotations")
    first = notes[0] if isinstance(notes, list) and notes else None
    if isinstance(first, dict) and "start_offset" in first and isinstance(first.get("label"), int):
        name = "an old Doccano export, with numbers in place of label names"
        refuse(where, name, "Export as JSONL (Text-Labels) instead.")
