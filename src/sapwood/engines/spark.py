"""Rows that stay in Spark."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.table import Column
from sapwood.engines.engine import ROW, ROWS, Engine, Work
from sapwood.export.dialects import DIALECTS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType


def first_row(frame: "DataFrame") -> pl.DataFrame:
    if not hasattr(frame, "toArrow"):
        raise InputError(f"Sapwood needs Spark 4.0 or later; this is {frame.sparkSession.version}.")
    return pl.DataFrame(frame.limit(1).toArrow())


def flattened(frame: "DataFrame", columns: Mapping[str, Column]) -> "DataFrame":
    """With each column as a table has it: structs taken apart, intervals in seconds."""
    quoted, selected = DIALECTS["spark"].name, []
    for name, column in columns.items():
        value = ".".join(map(quoted, column.source.path or (name,)))
        if column.source.duration:
            value = f"DOUBLE(CAST(CAST({value} AS INTERVAL SECOND) AS DECIMAL(20, 6)))"
        elif column.source.objects:
            value = DIALECTS["spark"].as_json(value)
        elif column.kind in ("text", "boolean"):  # an option or a saved rule may say so of numbers
            value = f"CAST({value} AS {'STRING' if column.kind == 'text' else 'BOOLEAN'})"
        selected.append(f"{value} AS {quoted(name)}")
    return frame.selectExpr(*selected)


class SparkEngine:
    dialect = "spark"
    has_positions = False

    def __init__(self, frame: "DataFrame") -> None:
        self.names = [name for name in frame.columns if name != ROW]
        self.frame = (
            frame
            if ROW in frame.columns
            else frame.selectExpr("*", f"monotonically_increasing_id() AS {ROW}")
        )

    def fetch(self, query: str) -> pl.DataFrame:
        return pl.DataFrame(_queried(self.frame, query).toArrow())

    def batches(self) -> Iterator[pl.DataFrame]:
        raise InputError("This call needs rows in memory, not in Spark. Use rules.apply.")

    def hashed(self, value: str, salt: int) -> str:
        return f"pmod(xxhash64({value}, {salt}), {2**30})"

    def projected(self, columns: str) -> "SparkEngine":
        return SparkEngine(_queried(self.frame, f"SELECT {columns}, {ROW} FROM {ROWS}"))

    def with_columns(self, work: Work) -> "SparkEngine":
        def extended(batch: pl.DataFrame) -> pl.DataFrame:
            # A field that is whole in one batch may have fractions in the next.
            added = work(batch.drop(ROW)).cast({pl.Int64: pl.Float64})
            return batch.with_columns(added.get_columns())

        return SparkEngine(_kept(_mapped(self.frame, extended)))

    def with_query(self, query: str, names: Sequence[str], history: Engine | None) -> "SparkEngine":
        """Every column goes through the query's shuffles, which spares a join."""
        quoted, rows = ", ".join(map(DIALECTS["spark"].name, names)), self.frame
        if history:
            frame = history.frame if isinstance(history, SparkEngine) else self._loaded(history)
            earlier = _queried(frame, f"SELECT {quoted}, {ROW} - {2**62} AS {ROW} FROM {ROWS}")
            rows = rows.unionByName(earlier, allowMissingColumns=True)
        return SparkEngine(_kept(_queried(rows, query).filter(f"{ROW} >= 0")))

    def _loaded(self, other: Engine) -> "DataFrame":
        rows = pl.concat(other.batches()).with_columns(pl.int_range(pl.len()).alias(ROW))
        session = self.frame.sparkSession
        return session.createDataFrame(rows.to_arrow(), _schema_of(rows, session))

    def lazily(self, columns: str, where: str, work: Work | None = None) -> "DataFrame":
        frame = _queried(self.frame, f"SELECT {columns} FROM {ROWS} WHERE {where}")
        return frame if work is None else _mapped(frame, work)


def _queried(frame: "DataFrame", query: str) -> "DataFrame":
    # Spark fills in {rows} as a format string, so other braces are doubled.
    escaped = query.replace("{", "{{").replace("}", "}}")
    return frame.sparkSession.sql(escaped.replace(ROWS, "{rows}"), rows=frame)


def _mapped(frame: "DataFrame", work: Work) -> "DataFrame":
    """Run the work on the executors. What it makes of one row shows the types of its result."""
    session, names = frame.sparkSession, frame.columns
    schema = _schema_of(work(first_row(frame)), session)
    target = session.createDataFrame([], schema).toArrow().schema

    def run(batches: Iterator[Any]) -> Iterator[Any]:
        for batch in batches:
            if batch.num_rows:
                rows = pl.DataFrame(batch)
                rows.columns = names
                yield from work(rows).to_arrow().cast(target).to_batches()

    # mapInArrow would take `line.status` for a field of a struct.
    return frame.toDF(*(f"c{at}" for at in range(len(names)))).mapInArrow(run, schema)


def _schema_of(frame: pl.DataFrame, session: "SparkSession") -> "StructType":
    """Spark's own types for the columns, but a time without a zone stays without one."""
    from pyspark.sql.types import StructField, StructType, TimestampNTZType

    fields = []
    for field in session.createDataFrame(frame.clear().to_arrow()).schema:
        dtype = frame.schema[field.name]
        is_naive = isinstance(dtype, pl.Datetime) and dtype.time_zone is None
        fields.append(StructField(field.name, TimestampNTZType()) if is_naive else field)
    return StructType(fields)


def _kept(frame: "DataFrame") -> "DataFrame":
    """On the executors' disks. Serverless Databricks refuses, and computes it on each pass."""
    from pyspark import StorageLevel
    from pyspark.errors import PySparkException

    with suppress(PySparkException):
        return frame.persist(StorageLevel.DISK_ONLY)
    return frame
