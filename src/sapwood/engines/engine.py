"""The little that Sapwood asks of a place where rows are kept."""

from collections.abc import Callable
from typing import Any, Protocol, Self

import polars as pl

from sapwood.base.arrays import Floats

ROW = "__sapwood_row"  # a number for each row, rising in row order
SCORE = "__sapwood_score"


class Engine(Protocol):
    dialect: str
    has_positions: bool  # whether ROW counts from 0 without gaps
    names: list[str]

    def select(self, columns: str, rest: str = "") -> pl.DataFrame:
        """Run `SELECT columns FROM the rows rest`. The result must be small."""

    def nth(self, columns: str, where: str, descending: bool, count: int) -> tuple[Any, ...]:
        """The last of the first so many rows by the column c0, with ties going by c1."""

    def hashed(self, salt: int) -> str:
        """SQL for a random whole number below 2^30 that is fixed for each row."""

    def scored(self, score: Callable[[pl.DataFrame], Floats]) -> Self:
        """The same rows with a SCORE column, computed batch by batch."""


def ordering(*descending: bool) -> str:
    return ", ".join(f"c{at} {'DESC' if down else 'ASC'}" for at, down in enumerate(descending))
