"""The two columns that `apply` adds: the first rule that matches a row, and all that do."""

from collections.abc import Iterable, Sequence

import polars as pl

from sapwood.base.arrays import Bools
from sapwood.base.table import Table
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql import first_rule_sql, rule_sql, unused_names
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule

_MARKS = ["rule", "rules"]


def marks_for(rules: Sequence[PlainRule], table: Table, taken: Sequence[str]) -> pl.DataFrame:
    every = all_numbers([all_hold(rule.conditions, table) for rule in rules], table.height)
    first = every.str.extract(r"^(\d+)").cast(pl.Int64)
    first_name, every_name = unused_names(_MARKS, taken)
    return pl.DataFrame({first_name: first, every_name: every})


def all_numbers(matches: Iterable[Bools], height: int) -> pl.Series:
    """For each row, the numbers of the rules that match it, such as `1 3`, or null."""
    numbers = [pl.when(pl.lit(pl.Series(rows))).then(n) for n, rows in enumerate(matches, 1)]
    nothing = pl.repeat(None, height, dtype=pl.Int64)
    every = pl.concat_str([*numbers, nothing], separator=" ", ignore_nulls=True)
    return pl.select(every.replace("", None)).to_series()


def marks_sql(
    rules: Sequence[PlainRule], dialect: str, taken: Sequence[str], *, as_loaded: bool = False
) -> list[str]:
    """Rows are `as_loaded` if they are the caller's, which Sapwood has not flattened or typed."""
    first, every = map(DIALECTS[dialect].name, unused_names(_MARKS, taken))
    numbers = [
        f"CASE WHEN {rule_sql(rule.conditions, dialect, as_loaded=as_loaded)} THEN '{n}' END"
        for n, rule in enumerate(rules, 1)
    ]
    first_number = first_rule_sql([rule.conditions for rule in rules], dialect, as_loaded=as_loaded)
    return [
        f"CAST({first_number} AS BIGINT) AS {first}",
        f"NULLIF(concat_ws(' ', {', '.join(numbers or ['NULL'])}), '') AS {every}",
    ]
