"""Rows that stay in DuckDB."""

import threading
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.output import scratch_folder
from sapwood.base.running import stage
from sapwood.engines.engine import ROW, ROWS, Engine, Work
from sapwood.export.dialects import DIALECTS
from sapwood.read import duck
from sapwood.read.folders import Partition

if TYPE_CHECKING:
    from duckdb import DuckDBPyRelation

_BATCH_CELLS = 4_000_000
_VIEW = "__sapwood_view"
_ROW_NUMBER = "row_number() OVER () - 1"

_outliving: list["Workspace"] = []  # a relation that the caller holds reads their files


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

    def fetch(self, query: str) -> pl.DataFrame:
        # Row numbers slow a scan down, so they are made only for a query that uses them.
        is_numbered = ROW in query.replace(ROWS, "")
        rows = f"(SELECT *, {_ROW_NUMBER} AS {ROW} FROM {_VIEW})" if is_numbered else _VIEW
        with self._lock, explaining_errors():
            try:
                return pl.DataFrame(self.relation.query(_VIEW, query.replace(ROWS, rows)))
            finally:  # the connection may be the caller's
                self.relation.query(_VIEW, f"DROP VIEW IF EXISTS {_VIEW}")

    def batches(self) -> Iterator[pl.DataFrame]:
        with explaining_errors():
            yield from batches(self.relation)

    def hashed(self, value: str, salt: int) -> str:
        return f"CAST(hash(xor(hash({value}), {salt + 1}::UBIGINT)) >> 34 AS BIGINT)"

    def projected(self, columns: str) -> "DuckEngine":
        return DuckEngine(self.relation.project(columns), self.workspace)

    def with_columns(self, work: Work) -> "DuckEngine":
        with stage("Adding columns"):
            frames = (batch.with_columns(work(batch).get_columns()) for batch in self.batches())
            return DuckEngine(self.workspace.store(frames), self.workspace)

    def with_query(self, query: str, names: Sequence[str], history: Engine | None) -> "DuckEngine":
        """Only the few columns that it reads are sorted, and that spills to the scratch folder."""
        quoted, workspace = ", ".join(map(DIALECTS["duckdb"].name, names)), self.workspace
        with stage("Looking at earlier rows"), explaining_errors():
            rows = workspace.store(_numbered(self.projected(quoted).batches(), 0))
            if history:
                earlier = _numbered(history.projected(quoted).batches(), -(2**62))
                rows = rows.union(workspace.store(earlier))
            ordered = f"SELECT * EXCLUDE ({quoted}, {ROW}) FROM ({query}) WHERE {ROW} >= 0"
            path = workspace.path / f"{uuid.uuid4().hex}.parquet"
            rows.create_view(ROWS)
            workspace.connection.sql(f"{ordered} ORDER BY {ROW}").write_parquet(str(path))
        added, start = pl.scan_parquet(path, glob=False), 0

        def next_rows(batch: pl.DataFrame) -> pl.DataFrame:
            nonlocal start
            start += batch.height
            return added.slice(start - batch.height, batch.height).collect()

        return self.with_columns(next_rows)

    def lazily(self, columns: str, where: str, work: Work | None = None) -> Any:
        _outliving.append(self.workspace)
        relation = self.relation.filter(where).project(columns)
        return relation if work is None else self.workspace.store(map(work, batches(relation)))


def _numbered(frames: Iterable[pl.DataFrame], first: int) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield frame.with_columns(pl.int_range(first, first + frame.height).alias(ROW))
        first += frame.height
