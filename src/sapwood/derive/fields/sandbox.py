"""A DuckDB connection that sees only the frame it is handed."""

from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def sealed_connection(zone: str = "UTC") -> "DuckDBPyConnection":
    """It reaches no file, network, extension or Python variable, and its settings are locked."""
    import duckdb

    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    connection.execute("SET TimeZone = ?", [zone])
    connection.execute(
        "SET enable_progress_bar = false; SET temp_directory = ''; "
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


def selected(connection: "DuckDBPyConnection", frame: pl.DataFrame, columns: str) -> pl.DataFrame:
    """The result of a select list on the frame's rows, in their order."""
    return pl.DataFrame(connection.from_arrow(_ArrowStream(frame)).project(columns))


class _ArrowStream:
    """DuckDB would import PyArrow for a Polars frame, and Sapwood does not depend on that."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.frame.__arrow_c_stream__(requested_schema)
