"""Data, timing and tables for the benchmarks."""

import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

NUMERIC_SETS = (
    "annthyroid", "cardio", "ionosphere", "letter", "mammography",
    "pageblocks", "pendigits", "satimage-2", "shuttle", "thyroid",
)  # fmt: skip


def data_path(name):
    """The public file whose name, without its ending, is such as `numeric/letter`."""
    if "SAPWOOD_DATA" not in os.environ:
        sys.exit("Set SAPWOOD_DATA to the folder of public data; benchmarks/README.md lists it.")
    return next(Path(os.environ["SAPWOOD_DATA"]).glob(f"{name}.csv*"))


def labelled(name, ignore=()):
    frame = pd.read_csv(data_path(name)).drop(columns=list(ignore))
    labels = frame.pop("letter") == "X" if "letter" in frame else frame.pop("label") == 1
    return frame, labels.to_numpy()


def donut(seed=0):
    """1,000 normal rows in a ring, then 100 anomalies inside it and 100 outside."""
    random = np.random.default_rng(seed)
    rings = [(1, 2, 1000), (0, 0.6, 100), (2.4, 3, 100)]
    radii = np.concatenate([np.sqrt(random.uniform(a * a, b * b, n)) for a, b, n in rings])
    angles = random.uniform(0, 2 * np.pi, len(radii))
    points = pd.DataFrame({"x1": radii * np.cos(angles), "x2": radii * np.sin(angles)})
    return points, np.arange(len(radii)) >= 1000


def large_table(rows=1_000_000, columns=30, shift=0.0):
    """1.1% of the rows are anomalous. A positive `shift` makes the first cause commoner."""
    x = np.random.default_rng(0).standard_normal((rows, columns))
    causes = [
        x[:, 0] > 2.8 - shift,
        (x[:, 1] > 1.5) & (x[:, 2] < -1.5),
        (x[:, 3:6] > 1).all(axis=1),
    ]
    return x, np.logical_or.reduce(causes)


def log_lines(rows, seed=0):
    """Lines of about 200 characters, nearly all different. 1% say "denied" or "panic"."""
    random = np.random.default_rng(seed)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    words = pl.Series(["".join(random.choice(syllables, 4)) for _ in range(5000)])
    shares = 1 / np.arange(1, len(words) + 1)

    def some_words(count):
        drawn = random.choice(len(words), (count, rows), p=shares / shares.sum())
        return [words.gather(at) for at in drawn]

    outcomes = pl.Series(["denied", "panic", "accepted", "closed"])
    outcome = random.choice(4, rows, p=[0.006, 0.004, 0.6, 0.39])
    numbers = [pl.Series(random.integers(10**9, size=rows)).cast(pl.String) for _ in range(3)]
    parts = [numbers[0], *some_words(9), outcomes.gather(outcome), *numbers[1:], *some_words(9)]
    return pl.select(line=pl.concat_str(list(map(pl.lit, parts)), separator=" ")), outcome < 2


def events(rows, keys=2_000, bursts=30, burst=100, seed=0, start=1_700_000_000):
    """About one event a second. The anomalies are bursts of 20 seconds from ordinary clients."""
    random = np.random.default_rng(seed)
    seconds, client = random.uniform(0, rows, rows), random.integers(keys, size=rows)
    odd = np.arange(rows) < bursts * burst
    seconds[odd] = np.repeat(seconds[-bursts:], burst) + random.uniform(0, 20, odd.sum())
    client[odd] = np.repeat(client[-bursts:], burst)
    frame = pl.DataFrame(
        {
            "time": pl.from_epoch(pl.Series(((start + seconds) * 1e3).astype(int)), "ms"),
            "client": client,
            "bytes": random.lognormal(7, 1, rows).astype(int),
            "label": odd,
        }
    )
    return frame.with_columns(client=pl.format("c{}", "client")).sort("time")


def raw_log(rows, fields=5, **shape):
    """The events as `key=value` lines, with further fields of noise."""
    frame, random = events(rows, **shape), np.random.default_rng(1)
    noise = [pl.lit(pl.Series(random.integers(100, size=rows))) for _ in range(fields - 3)]
    layout = "time={} client={} bytes={}" + "".join(f" f{at}={{}}" for at in range(len(noise)))
    stamp = pl.col("time").dt.strftime("%FT%T%.3f")
    return frame.select(line=pl.format(layout, stamp, "client", "bytes", *noise)), frame["label"]


def f1(truth, predicted):
    return 2 * np.sum(truth & predicted) / (np.sum(truth) + np.sum(predicted))


def seconds(work, repeats=3):
    """The median time of the work, which must already be warm."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_table(headings, rows):
    print("| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def verdict(met):
    return "met" if met else "MISSED"
