"""A file's bytes, unpacked if they are packed."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from sapwood.base.errors import InputError
from sapwood.base.words import listing
from sapwood.read.limits import check_unpacked

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

STDIN = "-"
PACKED_ENDING = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|zip)$", re.IGNORECASE)
_ZIP = rb"PK\x03\x04|PK\x05\x06"
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|.\x2a\x4d\x18": zstd.open,
}
_NOT_READ = {
    "a tar archive": rb".{257}ustar[\0 ]",
    "a 7z archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "packed with LZ4": rb"\x04\x22\x4d\x18",
    "packed twice": b"|".join([_ZIP, *_OPENERS]),
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, OSError)
_BLOCK = 2**16


class Contents(NamedTuple):
    stream: io.BufferedReader
    name: str  # for messages
    inner_name: str  # whose ending tells the format

    def starts_with(self, pattern: bytes) -> bool:
        return _starts_with(self.stream, pattern)


@contextmanager
def open_contents(path: Path) -> Iterator[Contents]:
    piped = str(path) == STDIN
    name, inner_name = "standard input" if piped else path.name, PACKED_ENDING.sub("", path.name)
    with ExitStack() as stack:
        stream: Any = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
        if _starts_with(stream, _ZIP):
            member = stack.enter_context(_only_member(stream, name))
            stream = io.BufferedReader(_Unpacking(member, name, stream.tell), _BLOCK)
            inner_name = member.name
        elif magic := next((magic for magic in _OPENERS if _starts_with(stream, magic)), None):
            packed = _Counting(stream)
            unpacking = _Unpacking(_OPENERS[magic](packed), name, lambda: packed.count)
            stream = io.BufferedReader(unpacking, _BLOCK)
        for what, magic in _NOT_READ.items():
            if _starts_with(stream, magic):
                raise InputError(f"{name} is {what}. Unpack it, and give the file or the folder.")
        yield Contents(stream, name, inner_name.lower())


def _starts_with(stream: io.BufferedReader, pattern: bytes) -> bool:
    return bool(re.match(pattern, stream.peek(_BLOCK), re.DOTALL))


def _only_member(stream: io.BufferedReader, name: str) -> Any:
    if not stream.seekable():
        raise InputError(f"{name} is a zip archive, which cannot be piped. Give its path.")
    try:
        archive = zipfile.ZipFile(stream)
        members = [n for n in archive.namelist() if not re.search(r"/$|(^|/)(\.\w|__MACOSX)", n)]
        if "xl/workbook.xml" in members:
            raise InputError(f"{name} is a workbook. End its name in .xlsx.")
        if len(members) != 1:
            held = listing(map(repr, members)) or "nothing"
            raise InputError(f"{name} must hold one file, but holds {held}. Unpack it first.")
        return archive.open(members[0])
    except (RuntimeError, NotImplementedError) as error:
        raise InputError(f"{name} needs a password or an unusual method to unpack.") from error
    except _DAMAGE as error:
        raise InputError(f"{name} is a truncated or damaged archive.") from error


class _Counting(io.RawIOBase):
    """Counts packed bytes as they pass, since a pipe has no size."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.count = stream, 0

    def read(self, size: int = -1) -> bytes:
        block = self._stream.read(size)
        self.count += len(block)
        return block


class _Unpacking(io.RawIOBase):
    """Stops at the limit on the unpacked size."""

    def __init__(self, source: Any, name: str, packed: Callable[[], int]) -> None:
        self._source, self._name, self._packed, self._count = source, name, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._source.readinto(buffer)
        except _DAMAGE as error:
            raise InputError(f"{self._name} is a truncated or damaged archive.") from error
        self._count += size
        check_unpacked(self._name, self._packed(), self._count)
        return size
