"""Rows that stay in Spark."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl

from sapwood.base.arrays import Floats
from sapwood.base.errors import InputError
from sapwood.base.table import Column
from sapwood.engines.engine import ROW, SCORE, ordering
from sapwood.export.dialects import DIALECTS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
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

    def select(self, columns: str, rest: str = "") -> pl.DataFrame:
        return pl.DataFrame(self._query(columns, rest).toArrow())

    def nth(self, columns: str, where: str, descending: bool, count: int) -> tuple[Any, ...]:
        rest = f"WHERE {where} ORDER BY {ordering(descending, False)} LIMIT {count}"
        backwards = ordering(not descending, True)
        last = self.frame.sparkSession.sql(
            f"SELECT * FROM {{top}} ORDER BY {backwards} LIMIT 1", top=self._query(columns, rest)
        )
        return tuple(last.collect()[0])

    def hashed(self, salt: int) -> str:
        return f"pmod(xxhash64({ROW}, {salt}), {2**30})"

    def scored(self, score: Callable[[pl.DataFrame], Floats]) -> "SparkEngine":
        from pyspark import StorageLevel
        from pyspark.errors import PySparkException
        from pyspark.sql.types import DoubleType, StructField, StructType

        def add_scores(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                scores = pl.Series(score(pl.DataFrame(batch).drop(ROW)))
                yield batch.append_column(SCORE, scores.to_arrow())

        schema = StructType([*self.frame.schema, StructField(SCORE, DoubleType())])
        scored = self.frame.mapInArrow(add_scores, schema)
        with suppress(PySparkException):  # serverless Databricks refuses; each pass scores again
            scored = scored.persist(StorageLevel.DISK_ONLY)
        return SparkEngine(scored)

    def map_rows(
        self,
        names: list[str],
        where: str,
        work: Callable[[pl.DataFrame], pl.DataFrame],
        schema: "StructType",
    ) -> "DataFrame":
        """Run the work on the executors, on batches of the rows that meet a condition."""
        from pyspark.sql.pandas.types import to_arrow_schema

        target = to_arrow_schema(schema)

        def run(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                if batch.num_rows:
                    yield from work(pl.DataFrame(batch)).to_arrow().cast(target).to_batches()

        columns = ", ".join(map(DIALECTS["spark"].name, names))
        return self._query(columns, f"WHERE {where}").mapInArrow(run, schema)

    def _query(self, columns: str, rest: str) -> "DataFrame":
        # Spark fills in {rows} as a format string, so other braces are doubled.
        columns, rest = (text.replace("{", "{{").replace("}", "}}") for text in (columns, rest))
        return self.frame.sparkSession.sql(
            f"SELECT {columns} FROM {{rows}} {rest}", rows=self.frame
        )
