"""Who and when a table's rows are about. Terms, evidence, hold-outs and incidents all go by it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sapwood.base.options import Options, as_names
from sapwood.base.table import Table
from sapwood.features import clock
from sapwood.features.feature import Feature
from sapwood.rules.tree import Field

_FEWEST_ENTITIES = 5


@dataclass(frozen=True)
class WhoAndWhen:
    clock: Field | None = None  # times, Unix times, or a number of seconds
    keys: tuple[Field, ...] = ()  # columns whose values are entities, the likeliest first


def find_who_and_when(table: Table, columns: Sequence[Feature], options: Options) -> WhoAndWhen:
    """From the values alone, with no labels. `time=` and `per=` overrule what is found."""
    fields = {feature.names[0]: Field(feature.names[0], feature.columns[0]) for feature in columns}
    finest = clock.finest_clock(columns, table)
    time = options["time"] or (finest.names[0] if finest else None)
    keys = as_names(options["per"]) or [name for name in fields if _recurs(table.cells[name])]

    def field(name: str) -> Field:
        return fields.get(name) or Field(name, table.columns[name])

    return WhoAndWhen(field(time) if time else None, tuple(map(field, keys)))


def _recurs(values: pl.Series) -> bool:
    return values.dtype == pl.String and _FEWEST_ENTITIES <= values.n_unique() <= len(values) // 2
