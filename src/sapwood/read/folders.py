"""Folders of data files, and the columns that the names of their subfolders hold."""

from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

from sapwood.base.errors import InputError

Partition: TypeAlias = dict[str, str | None]

_NO_VALUE = ("__HIVE_DEFAULT_PARTITION__", "NULL", "")
# Their folders also keep the files of rows that were since changed or deleted.
_TABLE_FORMATS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}


def files_in(folder: Path) -> list[Path]:
    """The data files in name order. A leading dot or underscore marks a writer's own files."""
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    )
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
