"""Rows that stay in DuckDB."""

import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.errors import InputError
from sapwood.base.output import scratch_folder
from sapwood.base.running import stage
from sapwood.engines.engine import ROW, SCORE, ordering
from sapwood.export.dialects import DIALECTS
from sapwood.read import duck
from sapwood.read.folders import Partition

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_BATCH_CELLS = 4_000_000
_VIEW = "__sapwood_rows"


class Workspace:
    """A connection and a scratch folder, which goes when nothing uses it any more."""

    def __init__(self) -> None:
        folder = scratch_folder()
        weakref.finalize(self, folder.cleanup)
        self.path = Path(folder.name)
        self.connection = duck.connect(self.path)

    def read_parquet(self, files: Iterable[Path]) -> "DuckDBPyRelation":
        with explaining_errors():
            paths = [duck.literal_path(file) for file in files]
            # DuckDB's own partitioning would also take `x=1` from the folders above the data.
            return self.connection.read_parquet(paths, union_by_name=True, hive_partitioning=False)

    def read_partitioned(
        self, files: Sequence[Path], added: Sequence[Partition]
    ) -> "DuckDBPyRelation":
        """With a column for each key of the partitions, unless the files have that column."""
        relation, sql = self.read_parquet(files), DIALECTS["duckdb"]
        taken = {name.lower() for name in relation.columns}
        if not (keys := [key for key in added[0] if key.lower() not in taken]):
            return relation
        columns = []
        for key in keys:
            values = [partition[key] for partition in added]
            listed = ", ".join("NULL" if value is None else sql.string(value) for value in values)
            typed = f"CAST([{listed}] AS {_type_of(values)}[])"
            columns.append(f"{typed}[CAST(file_index AS BIGINT) + 1] AS {sql.name(key)}")
        paths = ", ".join(sql.string(duck.literal_path(file)) for file in files)
        rows = f"read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"
        return self.connection.sql(f"SELECT *, {', '.join(columns)} FROM {rows}")

    def store(self, frames: Iterable[pl.DataFrame]) -> "DuckDBPyRelation":
        files = []
        for frame in frames:
            files.append(self.path / f"{uuid.uuid4().hex}.parquet")
            frame.write_parquet(files[-1], compression="lz4")
        return self.read_parquet(files)


def _type_of(values: Sequence[str | None]) -> str:
    """Of a partition's values. The reader would find the same, but only by copying every row."""
    written = pl.Series(values, dtype=pl.String)
    typed = {
        "BIGINT": written.cast(pl.Int64, strict=False),
        "DATE": written.str.to_date("%F", strict=False),
    }
    return next((name for name in typed if typed[name].cast(pl.String).equals(written)), "VARCHAR")


def batches(relation: "DuckDBPyRelation") -> Iterator[pl.DataFrame]:
    """The rows in order, a few megabytes at a time."""
    rows = max(1_000, _BATCH_CELLS // len(relation.columns))
    yield from pl.scan_arrow_c_stream(relation).collect_batches(chunk_size=rows)


@contextmanager
def explaining_errors() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        raise InputError(f"DuckDB cannot read the data: {str(error).splitlines()[0]}") from error


class DuckEngine:
    dialect = "duckdb"
    has_positions = True

    def __init__(self, relation: "DuckDBPyRelation", workspace: Workspace) -> None:
        self.relation, self.workspace, self.names = relation, workspace, list(relation.columns)
        self._lock = threading.Lock()  # a connection runs one query at a time

    def select(self, columns: str, rest: str = "") -> pl.DataFrame:
        numbered = f"(SELECT *, row_number() OVER () - 1 AS {ROW} FROM {_VIEW})"
        query = f"SELECT {columns} FROM {numbered if ROW in columns + rest else _VIEW} {rest}"
        with self._lock, explaining_errors():
            try:
                return pl.DataFrame(self.relation.query(_VIEW, query))
            finally:  # the connection may be the caller's
                self.relation.query(_VIEW, f"DROP VIEW IF EXISTS {_VIEW}")

    def nth(self, columns: str, where: str, descending: bool, count: int) -> tuple[Any, ...]:
        rest = f"WHERE {where} ORDER BY {ordering(descending, False)} LIMIT 1 OFFSET {count - 1}"
        return self.select(columns, rest).row(0)

    def hashed(self, salt: int) -> str:
        return f"CAST(hash({ROW} + {(salt + 1) % 2**20 << 40}) >> 34 AS BIGINT)"

    def scored(self, score: Callable[[pl.DataFrame], Floats]) -> "DuckEngine":
        with stage("Scoring rows"), explaining_errors():
            frames = (
                batch.with_columns(pl.Series(SCORE, score(batch)))
                for batch in batches(self.relation)
            )
            return DuckEngine(self.workspace.store(frames), self.workspace)
