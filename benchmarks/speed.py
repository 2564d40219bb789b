"""Speed and memory, each beside its peer. Name cases to run only those."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.tree import DecisionTreeClassifier

import sapwood
from benchmarks.common import (
    data_path,
    f1,
    labelled,
    large_table,
    log_lines,
    print_table,
    raw_log,
    seconds,
    verdict,
)
from benchmarks.reasons import tree_shap
from sapwood.engines.population import draw, sample_sizes

TREE_SCRIPT = """
import sys, pandas
from sklearn.tree import DecisionTreeClassifier
rows = pandas.read_csv(sys.argv[1])
labels = rows.pop("letter") == "X"
DecisionTreeClassifier(max_leaf_nodes=32).fit(rows, labels)
"""
FLOWS_SCRIPT = """
import sys, pandas
from sklearn.tree import DecisionTreeClassifier, export_text
rows = pandas.read_csv(sys.argv[1], parse_dates=["time"]).drop(columns=["flow_id", "kind"])
labels, rows["hour"] = rows.pop("alert"), rows.pop("time").dt.hour
rows = pandas.get_dummies(rows)
tree = DecisionTreeClassifier(max_leaf_nodes=16).fit(rows, labels)
print(export_text(tree, feature_names=list(rows)))
"""
EXAMPLE = Path(__file__).parent.parent / "examples" / "flows.csv"
EXPLAIN_SCRIPT = """
import sapwood
from benchmarks.common import *
result = sapwood.explain(*{})
result.to_frame(), result.incidents_frame()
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


def peak_for(table):
    """Of a process that makes the table by this code and explains it."""
    return peak_gigabytes("-c", EXPLAIN_SCRIPT.format(table))


def in_turns(*works, repeats=5):
    """Each work's median time when warm. They take turns, so a busy moment slows them alike."""
    rounds = [[seconds(work, 1) for work in works] for _ in range(repeats + 1)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def beside(work, ours, theirs, most=None, unit="s"):
    figures = f"{ours:.3g} {unit}", f"{theirs:.3g} {unit}", f"{ours / theirs:.2g}×"
    return work, *figures, *((f"≤ {most}×", verdict(ours <= most * theirs)) if most else ("", ""))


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
    theirs = seconds(trees) / len(odd)
    yield beside("a sapling on Letter; a scikit-learn tree", 1e6 * ours, 1e6 * theirs, 0.005, "µs")


def reasons():
    rows, labels = labelled("numeric/pendigits")
    chosen = np.argsort(~labels, kind="stable")[:500]  # all 156 anomalies, and then normal rows
    normal, odd = rows.drop(index=chosen), rows.iloc[chosen]
    works = [lambda: sapwood.Explainer(normal).why(odd), lambda: tree_shap(normal, odd)]
    yield beside("500 reasons on pendigits; TreeSHAP", *in_turns(*works), 0.33)


def lightgbm_tree(rows, labels):
    settings = {"objective": "binary", "num_leaves": 32, "learning_rate": 1, "verbose": -1}
    return lightgbm.train(settings, lightgbm.Dataset(rows, labels), num_boost_round=1)


def sampled_tree(rows, labels):
    """On the largest sample that the summary ever searches, weighted back."""
    random, sides = np.random.default_rng(0), [np.flatnonzero(labels == side) for side in (0, 1)]
    sizes = sample_sizes(columns=1)
    drawn = np.concatenate(
        [draw(side, most, random) for side, most in zip(sides, sizes, strict=True)]
    )
    weights = (np.bincount(labels) / np.bincount(labels[drawn]))[labels[drawn].astype(int)]
    return DecisionTreeClassifier(max_leaf_nodes=32).fit(rows[drawn], labels[drawn], weights)


def large():
    rows, labels = large_table()
    learners = [sapwood.summarize, lightgbm_tree, sampled_tree]
    ours, *theirs = (f1(labels, learn(rows, labels).predict(rows) > 0.5) for learn in learners)
    summary, boosted, sampled, whole = in_turns(
        *(partial(learn, rows, labels) for learn in learners),
        lambda: sapwood.explain(rows, labels).to_frame(),
    )
    yield beside("`summarize`, large table; one LightGBM tree", summary, boosted, 0.5)
    yield "their F1", f"{ours:.4f}", f"{theirs[0]:.4f}", "", "≥ 0.99", verdict(ours >= 0.99)
    yield beside("the same; a scikit-learn tree on a sample", summary, sampled)
    yield "their F1", f"{ours:.4f}", f"{theirs[1]:.4f}", "", "", ""
    yield beside(f"`explain`, {labels.sum():,} reasons; one LightGBM tree", whole, boosted, 2)
    peak = peak_for("large_table()")
    yield "its peak memory, with the table", f"{peak:.2f} GB", "", "", "≤ 1.2", verdict(peak <= 1.2)


def small():
    tables = [labelled(f"numeric/{n}") for n in ("cardio", "letter", "mammography", "satimage-2")]
    times = in_turns(
        lambda: [sapwood.summarize(*table) for table in tables],
        lambda: [HistGradientBoostingClassifier().fit(*table) for table in tables],
    )
    yield beside("`summarize`, four small sets; gradient boosting", *times, 2)


def text():
    lines, labels = log_lines(1_000_000)

    def tree():
        words = CountVectorizer(binary=True, token_pattern=r"[A-Za-z]{2,}")
        DecisionTreeClassifier(max_leaf_nodes=16).fit(words.fit_transform(lines["line"]), labels)

    score = f1(labels, sapwood.summarize(lines, labels).predict(lines))
    ours, theirs = seconds(lambda: sapwood.summarize(lines, labels)), seconds(tree, 1)
    yield beside("`summarize`, a million log lines; word counts and a tree", ours, theirs, 0.5)
    yield "its F1", f"{score:.4f}", "", "", "", ""


def growth():
    cases = {
        "rows": ("large_table(100_000)", "large_table()"),
        "columns": ("large_table(100_000)", "large_table(100_000, 300)"),
        "columns of 500 rows": ("large_table(500, 500, 1)", "large_table(500, 5_000, 1)"),
        "anomalies": ("large_table(100_000)", "large_table(100_000, shift=1.53)"),
        "distinct strings": ("log_lines(100_000)", "log_lines(1_000_000)"),
    }
    yield from grown(cases)
    tables = (large_table(2_000_000, 6), large_table())
    times = in_turns(*(partial(explained, *table) for table in tables), repeats=3)
    yield beside("`explain`, 2,000,000 × 6; 1,000,000 × 30", *times)


def log_growth():
    cases = {
        "lines": ("raw_log(30_000)", "raw_log(300_000)"),
        "keys": ("raw_log(100_000, keys=500)", "raw_log(100_000, keys=5_000)"),
        "rows in one window": ("raw_log(100_000, burst=50)", "raw_log(100_000, burst=500)"),
        "fields": ("raw_log(30_000, fields=5)", "raw_log(30_000, fields=50)"),
        "incidents": ("raw_log(100_000, burst=20)", "raw_log(100_000, burst=20, bursts=300)"),
    }
    yield from grown(cases, repeats=1)


def explained(rows, labels):
    result = sapwood.explain(rows, labels)
    return result.to_frame(), result.incidents_frame()


def grown(cases, repeats=3):
    makers = {"large_table": large_table, "log_lines": log_lines, "raw_log": raw_log}

    def explaining(code):
        return partial(explained, *eval(code, makers))

    for name, (few, many) in cases.items():
        times = in_turns(explaining(many), explaining(few), repeats=repeats)
        yield beside(f"`explain`, ten times the {name}", *times, 12)
        yield beside("its peak memory", peak_for(many), peak_for(few), 12, "GB")


def command():
    path = data_path("numeric/letter")
    times = in_turns(
        lambda: python("-m", "sapwood", "explain", path, "--label", "letter", "--anomaly", "X"),
        lambda: python("-c", TREE_SCRIPT, path),
    )
    yield beside("`sapwood explain` on Letter; a script with a tree", *times, 2)
    with TemporaryDirectory() as out:
        line = ["-m", "sapwood", "explain", EXAMPLE, "--label", "alert", "--ignore", "kind"]
        whole, printed, script = in_turns(
            lambda: python(*line, "--out", out),
            lambda: python(*line),
            lambda: python("-c", FLOWS_SCRIPT, EXAMPLE),
        )
    yield beside("the README's command; a script with a tree", whole, script, 1.5)
    yield beside("the same without `--out`", printed, script)


def compiling():
    def twice():
        with TemporaryDirectory() as cache:
            flags = ["--label", "alert", "--ignore", "kind", "--out", Path(cache, "result")]
            settings = os.environ | {"NUMBA_CACHE_DIR": cache}
            run = partial(python, "-m", "sapwood", "explain", EXAMPLE, *flags, env=settings)
            return seconds(run, 1), seconds(run, 1)

    times = np.median([twice() for _ in range(3)], axis=0)
    yield beside("the README's command, with nothing compiled; its second run", *times, 4)


CASES = {
    case.__name__: case
    for case in (forest, reasons, large, small, text, growth, log_growth, command, compiling)
}

if __name__ == "__main__":
    results = (row for name in sys.argv[1:] or CASES for row in CASES[name]())
    print_table(["work; peer", "Sapwood", "peer", "ratio", "target", ""], results)
