"""The two columns that `apply` adds: the first rule that matches a row, and all that do."""

from collections.abc import Sequence

import polars as pl

from sapwood.base.table import Table
from sapwood.export.dialects import DIALECTS
from sapwood.export.sql import first_rule_sql, rule_sql
from sapwood.rules.evaluate import all_hold
from sapwood.rules.rule import PlainRule


def marks_for(rules: Sequence[PlainRule], table: Table, taken: Sequence[str]) -> pl.DataFrame:
    matches = (pl.Series(all_hold(rule.conditions, table)) for rule in rules)
    numbers = [pl.when(pl.lit(rows)).then(number) for number, rows in enumerate(matches, 1)]
    nothing = pl.repeat(None, table.height, dtype=pl.Int64)
    first = pl.coalesce(*numbers, nothing).cast(pl.Int64)
    every = pl.concat_str([*numbers, nothing], separator=" ", ignore_nulls=True).replace("", None)
    first_name, every_name = _mark_names(taken)
    return pl.select(first.alias(first_name), every.alias(every_name))


def marks_sql(
    rules: Sequence[PlainRule], dialect: str, taken: Sequence[str], *, as_loaded: bool = False
) -> list[str]:
    """Rows are `as_loaded` if they are the caller's, which Sapwood has not flattened or typed."""
    first, every = map(DIALECTS[dialect].name, _mark_names(taken))
    numbers = [
        f"CASE WHEN {rule_sql(rule.conditions, dialect, as_loaded=as_loaded)} THEN '{n}' END"
        for n, rule in enumerate(rules, 1)
    ]
    first_number = first_rule_sql([rule.conditions for rule in rules], dialect, as_loaded=as_loaded)
    return [
        f"CAST({first_number} AS BIGINT) AS {first}",
        f"NULLIF(concat_ws(' ', {', '.join(numbers or ['NULL'])}), '') AS {every}",
    ]


def _mark_names(taken: Sequence[str]) -> tuple[str, str]:
    prefix, folded = "", {name.casefold() for name in taken}
    while folded & {f"{prefix}rule", f"{prefix}rules"}:
        prefix += "sapwood_"
    return f"{prefix}rule", f"{prefix}rules"
