"""Numba's cache of compiled code, made to survive a damaged file or a full disk."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

_CHECKSUM_BYTES = 4


class CheckedCache(FunctionCache):  # type: ignore[misc,unused-ignore]
    """What cannot be read back whole is compiled again, and what cannot be saved is not."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs to compile, which is slow."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc,unused-ignore]
    """Each pickle ends with a checksum, since damaged machine code would crash the process."""

    def _dump(self, content: object) -> bytes:
        pickled: bytes = super()._dump(content)
        return pickled + _checksum(pickled)

    def _load_index(self) -> Any:
        try:
            with Path(self._index_path).open("rb") as file:
                pickle.load(file)  # Numba's version comes first
                return super()._load_index() if _is_whole(file.read()) else {}
        except Exception:  # a damaged pickle can raise anything
            return {}

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        return pickle.loads(content) if _is_whole(content) else None


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES, "big")


def _is_whole(content: bytes) -> bool:
    pickled, checksum = content[:-_CHECKSUM_BYTES], content[-_CHECKSUM_BYTES:]
    return bool(pickled) and _checksum(pickled) == checksum
