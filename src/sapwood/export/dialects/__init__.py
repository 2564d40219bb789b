"""Where DuckDB, SQLite, PostgreSQL and Spark spell the same thing differently."""

from sapwood.export.dialects.postgres import Postgres
from sapwood.export.dialects.spark import Spark
from sapwood.export.dialects.sqlite import Sqlite
from sapwood.export.dialects.standard import Dialect, any_of, negation

__all__ = ["DIALECTS", "Dialect", "any_of", "negation"]

DIALECTS = {"duckdb": Dialect(), "sqlite": Sqlite(), "postgres": Postgres(), "spark": Spark()}
