"""Where DuckDB, SQLite, PostgreSQL and Spark spell the same thing differently."""

from sapwood.base.errors import require_choice
from sapwood.export.dialects.postgres import Postgres
from sapwood.export.dialects.spark import Spark
from sapwood.export.dialects.sqlite import Sqlite
from sapwood.export.dialects.standard import Dialect, any_of

__all__ = ["DIALECTS", "Dialect", "any_of", "dialect_named"]

DIALECTS = {"duckdb": Dialect(), "sqlite": Sqlite(), "postgres": Postgres(), "spark": Spark()}


def dialect_named(name: str) -> Dialect:
    require_choice("The dialect", name, DIALECTS)
    return DIALECTS[name]
