"""Zeek's own logs, whose `#` lines name the columns and declare their types."""

import codecs
import re
from collections.abc import Sequence

from sapwood.base.errors import InputError
from sapwood.read.formats.decode import Text
from sapwood.read.formats.layout import Layout
from sapwood.read.sheet import Declared

_NUMBERS = {"count": "whole", "int": "whole", "port": "whole"} | dict.fromkeys(
    ("double", "interval", "time"), "number"
)
_LABEL_GAP = re.compile(" {2,}")  # IoT-23 adds its labels to the last field, after spaces


def is_zeek(lines: Sequence[str]) -> bool:
    return lines[0].startswith(("#separator", "#fields"))


def zeek_layout(text: Text, lines: Sequence[str]) -> Layout:
    written = lines[0].removeprefix("#separator").strip() if lines[0][1] == "s" else r"\t"
    delimiter = codecs.decode(written, "unicode_escape") or "\t"
    preamble = [_words(line, delimiter) for line in lines if line.startswith("#")]
    says = {words[0]: words[1:] for words in preamble}
    if not (fields := says.get("#fields")):
        raise InputError(f"{text.name} looks like a Zeek log, but has no #fields line.")
    _keep_rows(text, delimiter, fields)

    def said(key: str, default: str) -> str:
        return (says.get(key) or [default])[0]

    separator = said("#set_separator", ",")
    types = zip(fields, says.get("#types", ()), strict=False)
    return Layout(
        text,
        fields,
        delimiter,
        notes=text.notes,
        quote="",
        has_strays=False,
        escaped=True,
        unset=said("#unset_field", "-"),
        empty=said("#empty_field", "(empty)"),
        declared={name: _declared(kind, separator) for name, kind in types},
    )


def _words(line: str, delimiter: str) -> list[str]:
    *words, last = line.strip().split(delimiter)
    return [*words, *_LABEL_GAP.split(last)]


def _declared(kind: str, separator: str) -> Declared:
    held = re.fullmatch(r"(?:set|vector|table)\[(\w+)\]", kind)
    item = held[1] if held else kind
    return Declared(_NUMBERS.get(item, "boolean" if kind == "bool" else "text"), held and separator)


def _keep_rows(text: Text, delimiter: str, fields: list[str]) -> None:
    """Rotated logs are joined with their '#' lines in the middle, and '#' may be in a value."""
    body, labelled = text.path.with_suffix(".rows"), False
    with text.path.open(encoding="utf-8") as source, body.open("w", encoding="utf-8") as target:
        for line in source:
            if not line.startswith("#"):
                short = labelled and line.count(delimiter) < len(fields) - 1
                target.write(delimiter.join(_words(line, delimiter)) + "\n" if short else line)
            elif line.startswith("#fields"):
                if _words(line, delimiter)[1:] != fields:
                    raise InputError(f"{text.name} joins Zeek logs whose #fields differ.")
                labelled = "label" in map(str.lower, fields)
    body.replace(text.path)
