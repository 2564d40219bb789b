"""How often the checks on new data and the test for drift speak up, rightly and wrongly."""

from collections import defaultdict

import numpy as np
import polars as pl

from benchmarks.common import data_path, print_table
from sapwood import Condition, Rule
from sapwood.api.ruleset import public_rules
from sapwood.base.running import Run
from sapwood.base.table import Column, Table, kind_of
from sapwood.engines.memory import InMemory
from sapwood.engines.population import measure
from sapwood.monitor.changes import changes_in
from sapwood.rules.rule_set import PlainRuleSet
from sapwood.summary.profiling import with_profile

SETS = (
    *("logs/ait_alerts", "logs/bgl", "logs/sysmon_processes", "logs/zeek_botnet"),
    *("mixed/ai4i2020", "mixed/flights", "mixed/fraud_transactions_week", "mixed/skab"),
    *("numeric/annthyroid", "numeric/cardio", "numeric/pageblocks"),
)
TRIALS = 200


def as_table(**cells):
    columns = {name: Column(kind_of(values.dtype)) for name, values in cells.items()}
    return Table({n: v.alias("") for n, v in cells.items()}, columns, len(cells["a"]))


def saved_rule(condition, table, flags):
    rows = InMemory.of(table, flags, Run())
    return with_profile(PlainRuleSet(measure([Rule([condition])], rows)[0]), rows)


def batches(fresh, random):
    yield "unchanged: the other half", fresh
    for size in (5, 30, 300) * 3:
        yield (
            "unchanged: 5 to 300 rows of it in a row",
            fresh.slice(random.integers(len(fresh)), size),
        )
    yield "emptied", fresh.clear(len(fresh))
    if fresh.dtype.is_numeric():
        yield from ((f"× {factor:g}", fresh * factor) for factor in (1000, 0.001, 2.2))
        yield "× 1000, 100 rows", fresh.sample(100, seed=0) * 1000
    else:
        yield "coded as numbers", fresh.rank("dense").cast(pl.String)


def warnings():
    """Each column is profiled on a random half of its first 40,000 rows."""
    random, warned = np.random.default_rng(0), defaultdict(list)
    for name in SETS:
        for values in pl.read_csv(data_path(name), infer_schema_length=None).head(40_000):
            if values.n_unique() < 3:
                continue
            half = random.random(len(values)) < 0.5
            test = (">", 0) if values.dtype.is_numeric() else ("in", values.drop_nulls()[0])
            old = as_table(a=values.filter(half))
            saved = saved_rule(Condition("a", *test), old, np.zeros(old.height, dtype=bool))
            for case, new in batches(values.filter(~half), random):
                warned[case].append(bool(changes_in(as_table(a=new), saved)))
    print_table(["batch", "warned", "of"], [(k, sum(v), len(v)) for k, v in warned.items()])


def log(fires, burst, random, rows=50_000):
    """Thirty days of rows. Those that the rule matches come so many to a minute."""
    odd = random.integers(30 * 1440, size=random.poisson(rows * fires / burst)).repeat(burst)
    minutes = np.r_[random.integers(30 * 1440, size=rows - len(odd)), odd]
    flags = np.arange(rows) >= rows - len(odd)
    return as_table(ts=pl.Series(1_700_000_000 + 60 * minutes), a=pl.Series(flags * 1.0)), flags


def drift():
    random, lines = np.random.default_rng(0), []
    for burst in (1, 20):
        found = defaultdict(int)
        for _ in range(TRIALS):
            saved = saved_rule(Condition("a", ">", 0.5), *log(0.02, burst, random))
            rules = public_rules(saved)
            for factor in (1, 1.1, 2, 4, 0.1):
                new, _ = log(0.02 * factor, burst, random)
                found[factor] += rules.monitor(new.cells, every="1d").drifted
        lines.append((burst, *(f"{count / TRIALS:.1%}" for count in found.values())))
    print_table(["rows in a burst", *(f"rate × {f}" for f in found)], lines)


if __name__ == "__main__":
    warnings()
    drift()
