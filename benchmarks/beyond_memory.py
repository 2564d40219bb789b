"""50,000,000 rows of Parquet: `plain` or with `context`. It needs 10 GB of scratch space."""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import sapwood
from benchmarks.common import events, print_table, verdict
from benchmarks.speed import peak_gigabytes

PARTS, PART_ROWS, PART_ANOMALIES = 50, 1_000_000, 100


def part(number):
    """Two causes with 50 anomalies each. A few normal rows fall among them by chance."""
    random = np.random.default_rng(number)
    x = random.standard_normal((PART_ROWS, 10))
    odd = random.choice(PART_ROWS, PART_ANOMALIES, replace=False)
    x[odd[:50], 0] = random.uniform(4.5, 7, 50)
    x[odd[50:], 1:3] = random.uniform(3, 5, (50, 2)) * [1, -1]
    frame = pl.DataFrame(x, schema=[f"x{i}" for i in range(10)])
    return frame.with_columns(label=np.isin(np.arange(PART_ROWS), odd))


def plain(scratch):
    for number in range(PARTS):
        part(number).write_parquet(scratch / f"{number:02}.part")
    path, out = scratch / "rows.parquet", scratch / "out"
    pl.scan_parquet(scratch / "*.part").sink_parquet(path)
    sapwood.explain(part(0)[:100_000], "label").to_frame()  # compiles

    start = time.perf_counter()
    peak = peak_gigabytes("-m", "sapwood", "explain", path, "--label", "label", "--out", out)
    yield "time, with every reason and the report", f"{time.perf_counter() - start:.0f} s", "", ""
    yield "peak memory", f"{peak:.2f} GB", "≤ 2 GB", verdict(peak <= 2)

    rules = sapwood.load(out / "rules.json")
    recounts = [
        [(rule.stats.matched, rule.stats.anomalies) for rule in rules.measure(part(n), "label")]
        for n in range(PARTS)
    ]
    exact = np.array_equal(
        np.sum(recounts, axis=0), [(r.stats.matched, r.stats.anomalies) for r in rules]
    )
    yield (
        f"counts of the {len(rules)} rules equal a recount in memory",
        exact,
        True,
        verdict(exact and len(rules)),
    )
    yield "reasons", f"{pl.read_csv(out / 'reasons.csv').height:,}", "", ""
    print(json.dumps([str(rule) for rule in rules]), rules.held_out, file=sys.stderr)


def context(scratch):
    """The recount goes part by part in memory, each with the part before as its history."""

    def events_of(number):
        start = 1_700_000_000 + number * (PART_ROWS + 60)
        return events(PART_ROWS, keys=20_000, bursts=2, seed=number, start=start)

    for number in range(PARTS):
        events_of(number).write_parquet(scratch / f"{number:02}.part")
    path, out = scratch / "rows.parquet", scratch / "rules.json"
    pl.scan_parquet(scratch / "*.part").sink_parquet(path)
    script = f"import sapwood; sapwood.summarize({str(path)!r}, 'label').save({str(out)!r})"
    start = time.perf_counter()
    peak = peak_gigabytes("-c", script)
    yield "time of `summarize`", f"{time.perf_counter() - start:.0f} s", "", ""
    yield "peak memory", f"{peak:.2f} GB", "≤ 2 GB", verdict(peak <= 2)
    rules, history, recount = sapwood.load(out), [], 0
    for number in range(PARTS):
        rows = pl.read_parquet(scratch / f"{number:02}.part")
        measured = rules.measure(rows, "label", history=history)
        recount += np.array([(rule.stats.matched, rule.stats.anomalies) for rule in measured])
        history = rows
    exact = np.array_equal(recount, [(r.stats.matched, r.stats.anomalies) for r in rules])
    in_context = any(condition.per for rule in rules for condition in rule.conditions)
    yield f"counts of {list(map(str, rules))} are exact", exact, True, verdict(exact and in_context)


if __name__ == "__main__":
    for case in sys.argv[1:] or ("plain", "context"):
        with TemporaryDirectory() as folder:
            results = {"plain": plain, "context": context}[case](Path(folder))
            print_table([case, "Sapwood", "target", ""], list(results))
