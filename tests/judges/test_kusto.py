"""Kusto queries run on DuckDB, through duckdb-kql."""

from dataclasses import replace

import awkward
import duckdb_kql
import numpy as np
import polars as pl
import pytest

from sapwood import Rule, RuleSet
from sapwood.export.exporting import export
from sapwood.export.targets import expresses

pytestmark = pytest.mark.filterwarnings("ignore::sapwood.DataWarning")

# Kusto has no null text, and a rule that is written by hand takes an empty one for missing.
TABLE = awkward.siem_table().with_columns(pl.col(pl.String).replace("", None))
# duckdb-kql has no ipv4_is_in_range, so networks meet only Microsoft's parser.
CONDITIONS = [
    c for c in awkward.siem_conditions() if expresses("kusto", c) and "network" not in c.op
]


@pytest.fixture(scope="module")
def selected():
    with duckdb_kql.connect() as connection:
        connection.register("rows", TABLE.with_columns(pl.col(pl.String).fill_null("")).to_arrow())

        def run(rules, **settings):
            query = export(rules, "kusto", table="rows", **settings).text
            return sorted(
                at for (at,) in duckdb_kql.query(connection, f"{query}\n| project at").fetchall()
            )

        yield run


def test_kusto_selects_the_rows_that_predict_does(selected):
    pairs = list(zip(CONDITIONS, CONDITIONS[::-1], strict=True))[::9]
    rules = [*(Rule([condition]) for condition in CONDITIONS), *map(Rule, pairs)]
    rules[0] = replace(rules[0], cautions=("rests on 3 rows",))
    wrong = [str(r) for r in rules if selected([r]) != np.flatnonzero(r.matches(TABLE)).tolist()]
    assert not wrong, "\n".join(wrong)


def test_an_allow_list_keeps_every_other_event(selected):
    pairs = list(zip(CONDITIONS, CONDITIONS[::-1], strict=True))[::40]
    allowed = RuleSet(map(Rule, pairs))
    kept = np.flatnonzero(~allowed.predict(TABLE)).tolist()
    assert 0 < len(kept) < len(TABLE)
    assert selected(allowed, allow=True) == kept
