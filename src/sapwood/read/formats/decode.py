"""Any text input as one plain UTF-8 file that the readers can take."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.notes import Note, NoteTemplate, Severity
from sapwood.base.words import option
from sapwood.read.formats.archive import Contents
from sapwood.read.limits import MOST_LINE_CHARACTERS

JSON_START = r'\s*(\[\s*)?\{\s*["}]'
XML_EVENTS_START = r"\s*(<\?xml[^>]*>\s*)?(<Events[^>]*>\s*)?<Event[\s>]"
_BLOCK = 2**20
_ONLY_SPACES = re.compile(r"\n +(?=\n|\Z)")  # DuckDB skips an empty line, but calls this one ragged
# A crash or a truncated log leaves a run of NULs, and a fixed-width export pads cells with them.
_HOLE = re.compile('\0{8,}|\0+(?=[,;|\t\n]|"[,;|\t\n]|\\Z)')
_CONTROL = re.compile("[\0-\x08\x0e-\x1a]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_GLANCE = 2**16

UNDECODED = NoteTemplate(
    Severity.INFO,
    "Bytes that are not {encoding} text are read as escapes, such as \\xe9. If the file is in "
    "another encoding, use {--encoding}.",
    topic="undecoded",
)


class Text(NamedTuple):
    path: Path
    name: str  # for messages
    ending: str  # of the name, once unpacked
    is_json: bool  # whatever the name: Zeek and Suricata call it .log, and a pipe has none
    misfit: str = ""  # the encoding, if some bytes are not in it

    @property
    def notes(self) -> list[Note]:
        """A log holds whatever bytes it was sent, so it is read all the same."""
        return [UNDECODED(encoding=self.misfit)] if self.misfit else []

    def require_decoded(self) -> None:
        """A table that someone saved is in one encoding throughout."""
        if self.misfit:
            raise _not_text(self.name, self.misfit)


def decode(contents: Contents, encoding: str, target: Path) -> Text:
    """Copy the text to the target, with plain line ends."""
    try:
        codecs.lookup(encoding)
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"{option('encoding', encoding)} is not a known encoding.") from error
    name, is_json, misfit, open_line = contents.name, None, "", 0
    text = io.TextIOWrapper(contents.stream, encoding=encoding, errors="surrogateescape")
    try:
        with target.open("wb") as out:
            for block in _blocks(text):
                if is_json is None:
                    _require_text(name, block)
                    is_json = bool(re.match(JSON_START, block))
                    may_be_one_line = is_json or re.match(XML_EVENTS_START, block)
                open_line = len(block) - 1 - block.rfind("\n") + open_line * ("\n" not in block)
                if open_line > MOST_LINE_CHARACTERS and not may_be_one_line:
                    raise InputError(
                        f"{name} has a line over the limit of {MOST_LINE_CHARACTERS:,} characters."
                    )
                try:
                    out.write(block.encode())
                except UnicodeEncodeError:
                    out.write(
                        _STRAY_BYTE.sub(lambda m: f"\\x{ord(m[0]) & 255:02x}", block).encode()
                    )
                    misfit = encoding
    except UnicodeError as error:
        raise _not_text(name, encoding) from error
    finally:
        text.detach()
    if is_json is None:
        raise InputError(f"{name} is empty.")
    return Text(target, name, Path(contents.inner_name).suffix, is_json, misfit)


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    block = text.read(_BLOCK).removeprefix("\ufeff")
    while block := block + text.readline(_BLOCK):
        if "\0" in block:
            block = _HOLE.sub("", block)
        if block.startswith(" ") or _ONLY_SPACES.search(block):
            block = _ONLY_SPACES.sub("\n", "\n" + block)[1:]
        if block:
            yield block
        block = text.read(_BLOCK)


def _require_text(name: str, start: str) -> None:
    head = start[:_GLANCE]
    if len(_CONTROL.findall(head)) > max(1, len(head) // 20):
        raise InputError(
            f"{name} is binary, not a text table, or needs an encoding such as "
            f"{option('encoding', 'utf-16')}."
        )


def _not_text(name: str, encoding: str) -> InputError:
    return InputError(
        f"{name} is not {encoding} text. If it is a table, name its encoding, "
        f"such as {option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}."
    )
