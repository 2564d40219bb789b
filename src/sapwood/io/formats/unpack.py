"""Any text input as one plain UTF-8 file that the readers can take."""

import codecs
import gzip
import io
import re
import zlib
from pathlib import Path
from typing import IO

from sapwood.base.errors import InputError
from sapwood.base.words import option
from sapwood.io.limits import MOST_LINE_CHARACTERS, check_unpacked

_BLOCK = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_ONLY_SPACES = re.compile(r"\n +(?=\n|\Z)")  # DuckDB skips an empty line, but calls this one ragged


def unpack_text(stream: io.BufferedReader, name: str, encoding: str, target: Path) -> None:
    """Copy the stream's text to the target, unzipped and with plain line ends."""
    try:
        codecs.lookup(encoding)
        "".encode(encoding)
    except LookupError as error:
        raise InputError(f"{option('encoding', encoding)} is not a known encoding.") from error
    zipped = stream.peek(2).startswith(_GZIP_MAGIC)
    counter = _CountingReader(stream)
    source = gzip.GzipFile(fileobj=counter) if zipped else stream
    text = io.TextIOWrapper(source, encoding=encoding)
    try:
        with target.open("w", encoding="utf-8", newline="\n") as out:
            block, line, total = text.read(_BLOCK).removeprefix("\ufeff"), 0, 0
            while block := block + text.readline(_BLOCK):
                line = len(block) - 1 - block.rfind("\n") if "\n" in block else line + len(block)
                _check_block(name, block, line)
                out.write(_ONLY_SPACES.sub("\n", "\n" + block)[1:])
                total += len(block)
                if zipped:
                    check_unpacked(name, counter.count, total)
                block = text.read(_BLOCK)
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {encoding} text. If it is a table, name its encoding, "
            f"such as {option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}."
        ) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a truncated or damaged gzip file.") from error
    finally:
        text.detach()
    if not total:
        raise InputError(f"{name} is empty.")


def _check_block(name: str, block: str, open_line: int) -> None:
    if "\0" in block:
        raise InputError(f"{name} is binary, not a text table, or needs {option('encoding')}.")
    if open_line > MOST_LINE_CHARACTERS:
        raise InputError(
            f"{name} has a line over the limit of {MOST_LINE_CHARACTERS:,} characters."
        )


class _CountingReader(io.RawIOBase):
    """Counts packed bytes as they pass, since a pipe has no size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.count = stream, 0

    def read(self, size: int = -1) -> bytes:
        block = self._stream.read(size)
        self.count += len(block)
        return block
