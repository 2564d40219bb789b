"""DuckDB connections that stay off the network and within bounded memory."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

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
