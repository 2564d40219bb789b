"""DuckDB connections that stay off the network and within bounded memory, and its relations."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

MEMORY_LIMIT = "1GB"


def connect(scratch: Path) -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": MEMORY_LIMIT,
            "temp_directory": str(scratch / "spill"),
        }
    )
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection


def literal_path(path: Path) -> str:
    """DuckDB would read `x[1].csv` as a pattern."""
    return re.sub(r"([\[*?])", r"[\1]", str(path.resolve()))


def is_relation(data: object) -> bool:
    return type(data).__name__ == "DuckDBPyRelation"


def without_intervals(relation: "DuckDBPyRelation") -> tuple["DuckDBPyRelation", dict[Any, Any]]:
    """Polars cannot take DuckDB's intervals, so they come as microseconds, with their type."""
    timed = [n for n, t in zip(relation.columns, relation.types, strict=True) if t.id == "interval"]
    if not timed:
        return relation, {}
    quoted = ('"' + name.replace('"', '""') + '"' for name in timed)
    counted = ", ".join(f"epoch_us({name}) AS {name}" for name in quoted)
    return relation.project(f"* REPLACE ({counted})"), dict.fromkeys(timed, pl.Duration("us"))
