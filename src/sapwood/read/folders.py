"""Folders of data files, and the columns that the names of their subfolders hold."""

import re
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

from sapwood.base.errors import InputError
from sapwood.read.formats.archive import PACKED_ENDING

Partition: TypeAlias = dict[str, str | None]

_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")
_DATA_ENDINGS = {".csv", ".tsv", ".txt", ".log", ".json", ".jsonl", ".ndjson", ".parquet"}
# Hidden folders, a job's unfinished output and its log, and what macOS puts beside each file.
_NO_DATA = re.compile(r"(^|/)((\.[^/]*|_temporary|_spark_metadata|_delta_log|__MACOSX)/|\._)")
# Their folders also keep the files of rows that were since changed or deleted.
_TABLE_FORMATS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}


def files_in(folder: Path) -> list[Path]:
    """The data files in name order."""
    found = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not _NO_DATA.search(path.relative_to(folder).as_posix())
    )
    # Writers mark their own files with a dot or an underscore, but `_internal.csv` is data.
    marked = {path for path in found if re.search("(^|/)[._]", path.relative_to(folder).as_posix())}
    endings = {_ending(path) for path in found if path not in marked} or _DATA_ENDINGS
    paths = [path for path in found if path not in marked or _ending(path) in endings - {""}]
    if not paths:
        raise InputError(f"{folder} has no data files.")
    stored = [path for path in paths if path.suffix in (".parquet", ".orc", ".avro")]
    for place in sorted({above for path in stored for above in path.absolute().parents}):
        for kind, marker in _TABLE_FORMATS.items():
            if any(place.glob(marker)):
                raise InputError(
                    f"{place} is {kind} table, whose files also hold deleted rows. Load it with "
                    "Spark, DuckDB or Polars, and give Sapwood that frame or relation."
                )
    return paths


def _ending(path: Path) -> str:
    return Path(PACKED_ENDING.sub("", path.name)).suffix.lower()


def partitions(folder: Path, paths: list[Path]) -> list[Partition]:
    """For each file, what `day=5/` and the like say between the folder and it."""
    pairs = (
        [part.split("=", 1) for part in path.relative_to(folder).parts[:-1] if "=" in part[1:]]
        for path in paths
    )
    given = [
        {unquote(key): None if value in _NO_VALUE else unquote(value) for key, value in said}
        for said in pairs
    ]
    keys = dict.fromkeys(key for values in given for key in values)
    return [{key: values.get(key) for key in keys} for values in given]
