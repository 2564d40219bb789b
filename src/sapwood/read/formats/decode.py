"""Any text input as one plain UTF-8 file that the readers can take."""

import codecs
import io
import re
from pathlib import Path
from typing import NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.words import option
from sapwood.read.formats.archive import Contents
from sapwood.read.limits import MOST_LINE_CHARACTERS

JSON_START = r'\s*(\[\s*)?\{\s*["}]'
_BLOCK = 2**20
_ONLY_SPACES = re.compile(r"\n +(?=\n|\Z)")  # DuckDB skips an empty line, but calls this one ragged


class Text(NamedTuple):
    path: Path
    name: str  # for messages
    ending: str  # of the name, once unpacked
    is_json: bool  # whatever the name: Zeek and Suricata call it .log, and a pipe has none


def decode(contents: Contents, encoding: str, target: Path) -> Text:
    """Copy the text to the target, with plain line ends."""
    try:
        codecs.lookup(encoding)
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"{option('encoding', encoding)} is not a known encoding.") from error
    name, text = contents.name, io.TextIOWrapper(contents.stream, encoding=encoding)
    try:
        with target.open("w", encoding="utf-8", newline="\n") as out:
            block, line = text.read(_BLOCK).removeprefix("\ufeff"), 0
            if not block:
                raise InputError(f"{name} is empty.")
            is_json = bool(re.match(JSON_START, block))
            while block := block + text.readline(_BLOCK):
                line = len(block) - 1 - block.rfind("\n") if "\n" in block else line + len(block)
                _check_block(name, block, 0 if is_json else line)  # an array is often one line
                out.write(_ONLY_SPACES.sub("\n", "\n" + block)[1:])
                block = text.read(_BLOCK)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text. If it is a table, name its encoding, "
            f"such as {option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}."
        ) from error
    finally:
        text.detach()
    return Text(target, name, Path(contents.inner_name).suffix, is_json)


def _check_block(name: str, block: str, open_line: int) -> None:
    if "\0" in block:
        raise InputError(f"{name} is binary, not a text table, or needs {option('encoding')}.")
    if open_line > MOST_LINE_CHARACTERS:
        raise InputError(
            f"{name} has a line over the limit of {MOST_LINE_CHARACTERS:,} characters."
        )
