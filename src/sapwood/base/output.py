"""Files are written whole or not at all, and never over their own input."""

import json
import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias
from weakref import WeakSet

from sapwood.base.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_scratch_folders: "WeakSet[TemporaryDirectory[str]]" = WeakSet()


def scratch_folder() -> "TemporaryDirectory[str]":
    folder = TemporaryDirectory(prefix="sapwood-")
    _scratch_folders.add(folder)
    return folder


def remove_scratch_folders() -> None:
    """For a process that is about to end without running its finalizers."""
    for folder in list(_scratch_folders):
        folder.cleanup()


def refuse_overwrite(target: PathLike, *inputs: PathLike | None) -> None:
    path = Path(target).expanduser()
    for source in inputs:
        if source and path.exists() and Path(source).exists() and path.samefile(source):
            raise InputError(f"{path} is the input; choose another name for the output.")


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a draft path that becomes the target once the block succeeds."""
    path = Path(target).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {target}: it is a folder or a device, not a file.")
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error


def write_text(target: PathLike, text: str) -> None:
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")


def plain(value: object) -> Any:
    """The value in strict JSON's types. An infinite number becomes the string "inf"."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def to_json(document: object) -> str:
    return json.dumps(plain(document), indent=2, ensure_ascii=False, allow_nan=False) + "\n"
