"""Loads a Polars frame into each real engine as the table `rows`. Each gives a query runner."""

import json
import re
import sqlite3
from datetime import date

import duckdb
import polars as pl

_POSTGRES_TYPES = {
    pl.Float64: "double precision",
    pl.Float32: "real",
    pl.Int32: "integer",
    pl.Int64: "bigint",
    pl.String: "text",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Time: "time",
    pl.Duration("us"): "interval",
    pl.List(pl.String): "text[]",
    pl.List(pl.Int64): "bigint[]",
}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _as_stored(cell):
    if isinstance(cell, list | dict):
        return json.dumps(cell)
    return str(cell) if isinstance(cell, date) else cell


def _search(pattern, text):
    return None if text is None else bool(re.search(pattern, text))


def in_duckdb(frame, _):
    connection = duckdb.connect()
    connection.execute("SET TimeZone = 'Asia/Kathmandu'")
    connection.from_arrow(frame.to_arrow()).create("rows")
    return lambda query: connection.execute(query).fetchall()


def in_sqlite(frame, _=None):
    connection = sqlite3.connect(":memory:")
    connection.create_function("regexp", 2, _search)  # for pySigma's backend
    connection.execute(f"CREATE TABLE rows ({', '.join(map(_quoted, frame.columns))})")
    cells = [list(map(_as_stored, row)) for row in frame.rows()]
    connection.executemany(f"INSERT INTO rows VALUES ({', '.join('?' * frame.width)})", cells)
    return lambda query: connection.execute(query).fetchall()


def in_postgres(frame, request):
    connection = request.getfixturevalue("postgres")
    columns = [
        f"{_quoted(name)} {_POSTGRES_TYPES.get(dtype, 'timestamp')}"
        + "tz" * bool(getattr(dtype, "time_zone", None))
        for name, dtype in frame.schema.items()
    ]
    connection.execute("SET TimeZone = 'Asia/Kathmandu'; DROP TABLE IF EXISTS pg_temp.rows CASCADE")
    connection.execute(f"CREATE TEMPORARY TABLE rows ({', '.join(columns)})")
    with connection.cursor().copy("COPY rows FROM STDIN") as copy:
        for row in frame.rows():
            copy.write_row(row)
    return lambda query: connection.execute(query).fetchall()


def in_spark(frame, request):
    spark = request.getfixturevalue("spark")
    to_spark(spark, frame).createOrReplaceTempView("rows")
    return lambda query: list(map(tuple, spark.sql(query).collect()))


def to_spark(spark, frame, partitions=1):
    from pyspark.sql.pandas.types import from_arrow_schema

    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    rows = spark.createDataFrame(table, schema)
    # A shuffle would not keep the rows' order, which breaks ties in time.
    return (rows.coalesce(1) if partitions == 1 else rows.repartition(partitions)).localCheckpoint()


LOADERS = {"duckdb": in_duckdb, "sqlite": in_sqlite, "postgres": in_postgres, "spark": in_spark}
