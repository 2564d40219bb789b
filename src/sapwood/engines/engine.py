"""The little that Sapwood asks of a SQL engine."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, Self

import polars as pl

ROWS = "__sapwood_rows"  # in a query, the engine's rows
ROW = "__sapwood_row"  # a number for each row, rising in row order

Work = Callable[[pl.DataFrame], pl.DataFrame]


class Engine(Protocol):
    dialect: str
    has_positions: bool  # whether ROW counts from 0 without gaps
    names: list[str]

    def fetch(self, query: str) -> pl.DataFrame:
        """Run a query on ROWS. The result must be small."""

    def batches(self) -> Iterator[pl.DataFrame]: ...

    def hashed(self, value: str, salt: int) -> str:
        """SQL for a whole number below 2^30 that is random, but fixed for each value."""

    def projected(self, columns: str) -> Self: ...

    def with_columns(self, work: Work) -> Self:
        """With the columns that the work gives for each batch, in place of any of those names."""

    def with_query(self, query: str, names: Sequence[str], history: "Engine | None") -> Self:
        """With the other columns of a query that gives each ROW once.

        In it, ROWS has only these names, and also the rows of the history, with a ROW below 0.
        """

    def lazily(self, columns: str, where: str, work: Work | None = None) -> Any:
        """The engine's own kind of frame: of these columns, or of what the work makes of them."""
