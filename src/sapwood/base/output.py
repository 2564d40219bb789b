"""Files are written whole or not at all, and never over their own input."""

import json
import math
import os
import re
import stat
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from types import GeneratorType
from typing import Any, TypeAlias
from weakref import WeakSet

from sapwood.base.calendars import is_placeholder
from sapwood.base.errors import InputError
from sapwood.base.words import exact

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
    """An input can be a folder, all of whose files count, or - for standard input."""
    path = Path(target).expanduser()
    with explaining_failure(target):
        for given in filter(None, inputs) if path.is_file() else ():
            source = Path("/dev/stdin" if given == "-" else given).expanduser()
            files = source.rglob("*") if source.is_dir() else [source]
            if any(file.exists() and path.samefile(file) for file in files):
                raise InputError(f"{path} is the input; choose another name for the output.")


def require_writable(*targets: PathLike) -> None:
    """Fail now, and not after the work. It leaves nothing behind."""
    for target in targets:
        with explaining_failure(target):
            folder = next(parent for parent in _file_path(target).parents if parent.exists())
            TemporaryFile(dir=folder).close()


def outputs_in(folder: Path | None, names: Sequence[str], *inputs: PathLike) -> list[Path]:
    """List the files that `--out` is to write, once it is known that they can be written."""
    if folder is None:
        return []
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out takes a folder, and {folder} is a file.")
    outputs = [folder / name for name in names]
    for path in outputs:
        refuse_overwrite(path, *inputs)
    require_writable(*outputs)
    return outputs


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Yield a draft path that becomes the target once the block succeeds."""
    with _draft_for(target) as (draft, path):
        yield draft
        draft.replace(path)


def write_together(writers: Mapping[Path, Callable[[Path], object]]) -> None:
    """Every target is replaced, or none is."""
    with ExitStack() as drafts, ExitStack() as undo:
        written = []
        for target, write in writers.items():
            written.append(drafts.enter_context(_draft_for(target)))
            write(written[-1][0])
        for target, (draft, path) in zip(writers, written, strict=True):
            with explaining_failure(target):
                if path.exists():
                    earlier = _hidden_beside(path)
                    drafts.callback(earlier.unlink, missing_ok=True)
                    path.replace(earlier)
                    undo.callback(earlier.replace, path)
                else:
                    undo.callback(path.unlink, missing_ok=True)
                draft.replace(path)
        undo.pop_all()


@contextmanager
def _draft_for(target: PathLike) -> Iterator[tuple[Path, Path]]:
    """A draft and the target's own path. No one can read the draft who cannot read the target."""
    with explaining_failure(target):
        path = _file_path(target)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = _hidden_beside(path)
        try:
            if path.exists():
                mode = stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR
                draft.touch(mode)
                draft.chmod(mode)  # the umask has no say over a file that is only replaced
            yield draft, path
        finally:
            draft.unlink(missing_ok=True)


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")


def write_text(target: PathLike, text: str) -> None:
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def explaining_failure(target: PathLike) -> Iterator[None]:
    try:
        yield
    except (InputError, BrokenPipeError):
        raise
    except (OSError, UnicodeEncodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot write {target}: {cause}.") from error
    except Exception as error:  # Polars wraps the system's errors in its own
        if not (code := re.search(r"\(os error (\d+)\)", str(error))):
            raise
        raise InputError(f"Cannot write {target}: {os.strerror(int(code[1]))}.") from error


def _file_path(target: PathLike) -> Path:
    path = Path(target).expanduser().resolve()
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {target}: it is a folder or a device, not a file.")
    return path


def plain(value: object) -> Any:
    """The value in strict JSON's types. An infinite number becomes the string "inf"."""
    match value:
        case str() | int() | None:
            return value
        case float() if math.isfinite(value):
            return value
        case float() if math.isnan(value):
            return None
        case dict():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple() | GeneratorType():
            return list(map(plain, value))
        case date() if is_placeholder(value):
            return exact(value)
    return str(value)


def to_json(document: object) -> str:
    return json.dumps(plain(document), indent=2, ensure_ascii=False, allow_nan=False) + "\n"
