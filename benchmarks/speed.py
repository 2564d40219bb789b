"""Speed and memory, each beside its peer. Name cases to run only those."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier

import sapwood
from benchmarks.common import data_path, f1, labelled, large_table, print_table, seconds, verdict
from benchmarks.reasons import tree_shap

TREE_SCRIPT = """
import sys, pandas
from sklearn.tree import DecisionTreeClassifier
rows = pandas.read_csv(sys.argv[1])
labels = rows.pop("letter") == "X"
DecisionTreeClassifier(max_leaf_nodes=32).fit(rows, labels)
"""
EXPLAIN_SCRIPT = """
import sapwood
from benchmarks.common import large_table
sapwood.explain(*large_table()).to_frame()
"""
# A process starts with its parent's peak, so a small process in between does the measuring.
PEAK_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
"""


def python(*arguments, **settings):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        check=True,
        capture_output=True,
        text=True,
        **settings,
    )


def peak_gigabytes(*arguments):
    return float(python("-c", PEAK_SCRIPT, sys.executable, *arguments).stdout)


def faster(work, ours, theirs, least, unit="s"):
    return (
        work,
        f"{ours:.3g} {unit}",
        f"{theirs:.3g} {unit}",
        f"{theirs / ours:.1f}× as fast",
        f"≥ {least}×",
        verdict(theirs / ours >= least),
    )


def forest():
    rows, labels = labelled("numeric/letter")
    normal, odd, random = (
        rows[~labels].to_numpy(),
        rows[labels].to_numpy(),
        np.random.default_rng(0),
    )

    def trees():
        for anomaly in odd:
            grow_set = np.vstack([anomaly, normal[random.choice(len(normal), 100, replace=False)]])
            DecisionTreeClassifier(criterion="entropy").fit(grow_set, np.arange(101) == 0)

    saplings = len(sapwood.grow_forest(rows, labels, saplings=200, size=100))
    ours = seconds(lambda: sapwood.grow_forest(rows, labels, saplings=200, size=100), 5) / saplings
    yield faster(
        "a sapling on Letter; a scikit-learn tree",
        1e6 * ours,
        1e6 * seconds(trees) / len(odd),
        200,
        "µs",
    )


def reasons():
    rows, labels = labelled("numeric/pendigits")
    chosen = np.argsort(~labels, kind="stable")[:500]  # all 156 anomalies, and then normal rows
    normal, odd = rows.drop(index=chosen), rows.iloc[chosen]
    works = [lambda: sapwood.Explainer(normal).why(odd), lambda: tree_shap(normal, odd)]
    ours, theirs = ([work(), seconds(work, 5)][1] for work in works)
    yield faster("500 reasons on pendigits; TreeSHAP", ours, theirs, 1)


def large():
    rows, labels = large_table()
    sapwood.explain(rows[:20_000], labels[:20_000]).to_frame()
    score = f1(labels, sapwood.summarize(rows, labels).predict(rows))
    tree = seconds(lambda: DecisionTreeClassifier(max_leaf_nodes=32).fit(rows, labels))
    yield faster(
        "`summarize`, large table; a tree of 32 leaves",
        seconds(lambda: sapwood.summarize(rows, labels)),
        tree,
        5,
    )
    yield "its F1", f"{score:.4f}", "", "", "≥ 0.98", verdict(score >= 0.98)
    whole = seconds(lambda: sapwood.explain(rows, labels).to_frame())
    yield faster(f"`explain` with all {labels.sum():,} reasons; that tree", whole, tree, 1.5)
    peak = peak_gigabytes("-c", EXPLAIN_SCRIPT)
    yield (
        "its peak memory, the table included",
        f"{peak:.2f} GB",
        "",
        "",
        "≤ 1.5 GB",
        verdict(peak <= 1.5),
    )


def growth():
    def explaining(rows, labels):
        return seconds(lambda: sapwood.explain(rows, labels).to_frame())

    explaining(*large_table(10_000))
    base = explaining(*large_table(100_000))
    cases = {
        "rows": large_table(),
        "columns": large_table(100_000, 300),
        "anomalies": large_table(100_000, shift=1.53),
    }
    for name, table in cases.items():
        ours = explaining(*table)
        yield (
            f"`explain`, ten times the {name}; 100,000 × 30",
            f"{ours:.3g} s",
            f"{base:.3g} s",
            f"{ours / base:.1f}× the time",
            "≤ 12×",
            verdict(ours <= 12 * base),
        )


def strings():
    rows, labels = large_table(2_000_000, 6)
    plain = pl.DataFrame(rows)
    users = plain.with_columns(user=pl.format("user-{}", pl.int_range(pl.len()).shuffle(0) // 2))
    base, ours = (
        seconds(lambda frame=frame: sapwood.explain(frame, labels).to_frame(), 1)
        for frame in (plain, users)
    )
    yield (
        "`explain`, 2,000,000 × 6, with a million distinct strings; without",
        f"{ours:.3g} s",
        f"{base:.3g} s",
        f"{ours / base:.1f}× the time",
        "",
        "",
    )


def command():
    path = data_path("numeric/letter")
    works = [
        lambda: python("-m", "sapwood", "explain", path, "--label", "letter", "--anomaly", "X"),
        lambda: python("-c", TREE_SCRIPT, path),
    ]
    ours, theirs = ([work(), seconds(work, 7)][1] for work in works)
    yield (
        "`sapwood explain` on Letter; a script with that tree",
        f"{ours:.3g} s",
        f"{theirs:.3g} s",
        f"{ours / theirs:.2f}× the time",
        "≤ 2×",
        verdict(ours <= 2 * theirs),
    )


def compiling():
    example = Path(__file__).parent.parent / "examples" / "flows.csv"
    common = [example, "--label", "alert", "--ignore", "kind"]
    with TemporaryDirectory() as cache:
        for name, arguments in (("explain", common), ("why", [*common, 1]), ("forest", common)):
            start = time.perf_counter()
            python("-m", "sapwood", name, *arguments, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            yield (
                f"first `sapwood {name}`, which compiles",
                f"{time.perf_counter() - start:.0f} s",
                "",
                "",
                "",
                "",
            )


CASES = {
    case.__name__: case for case in (forest, reasons, large, growth, strings, command, compiling)
}

if __name__ == "__main__":
    results = (row for name in sys.argv[1:] or CASES for row in CASES[name]())
    print_table(["work; peer", "Sapwood", "peer", "ratio", "target", ""], results)
