"""A study's anomalies, and finding a row by its position or its id."""

import math
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from sapwood.base.errors import InputError
from sapwood.base.table import as_number
from sapwood.base.words import option
from sapwood.engines.population import Rows
from sapwood.prepare.study import Study
from sapwood.rules.condition import Condition
from sapwood.rules.rule import PlainRule


class Anomalies:
    def __init__(self, study: Study) -> None:
        self.study, self.count = study, int(study.population.totals[1])

    @property
    def has_positions(self) -> bool:
        return self.study.population.has_positions

    @cached_property
    def rows(self) -> Rows:
        """Every anomaly or, from a cluster, a sample of them."""
        return self.study.population.anomalous_rows()

    @cached_property
    def ids(self) -> list[Any] | None:
        column = self.study.options["id"]
        return None if column is None else self.rows.table.cells[column].to_list()

    def place_of(self, position: object) -> int | None:
        """Where a row is among the anomalies, if it is one."""
        if not isinstance(position, Integral):
            return None
        place = int(np.searchsorted(self.rows.positions, int(position)))
        return (
            place
            if place < len(self.rows.positions) and self.rows.positions[place] == position
            else None
        )

    def id_of(self, position: int) -> object:
        if (column := self.study.options["id"]) is None:
            return None
        place = self.place_of(position)
        return (
            self.study.population.row_at(position).cells[column][0]
            if place is None
            else self.rows.table.cells[column][place]
        )

    def locate(self, typed: str) -> list[int]:
        """The rows that have this id or, if none has, the one at this position."""
        column = self.study.options["id"]
        if column is not None:
            kind = self.study.population.columns[column].kind
            value = as_number(typed) if kind == "number" else typed
            comparable = kind == "text" or (isinstance(value, int | float) and math.isfinite(value))
            if comparable and (
                found := self.study.population.positions_of(
                    PlainRule([Condition(column, "in", value)])
                )
            ):
                return found
        if not typed.isdecimal():
            advice = (
                f"No row has that value in {column!r}."
                if column
                else f"To name rows by a column, use {option('id')}."
            )
            raise InputError(f"{typed!r} is not a row number. {advice}")
        return [int(typed)]
