"""Incidents on real servers, and slices in counted tables: `python -m benchmarks.incidents`."""

import json
import os
import warnings
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

import sapwood
from benchmarks.common import print_table, verdict

METRICS = [f"m{number}" for number in range(1, 20)]
DAY, HEALTHY_INCIDENT = 288, 15  # in steps of five minutes


def public(name):
    folder = Path(os.environ["SAPWOOD_DATA"], "incidents")
    return pl.read_csv(folder / f"{name}.csv.gz"), pl.read_csv(folder / f"{name}.truth.csv")


def servers():
    """Each server's rows, and its published incidents: their rows and their causal columns."""
    rows, truth = public("asd_servers")
    time = datetime(2024, 1, 1) + pl.duration(minutes=5 * pl.col("step"))
    for (name,), server in rows.group_by("server", maintain_order=True):
        published = [
            (np.arange(first, last + 1), set(columns.split()))
            for _, first, last, columns in truth.filter(server=name).iter_rows()
        ]
        yield server.select(time.alias("time"), *METRICS, "label"), published


def z_scores(server, rows):
    """Three ways to rank the columns by z-score."""
    values, normal = server[METRICS].to_numpy(), np.flatnonzero(server["label"] == 0)

    def scores(baseline):
        return (values[rows] - values[baseline].mean(0)) / (values[baseline].std(0) + 1e-9)

    sizes = {
        "z-score of the mean, by all normal rows": np.abs(scores(normal).mean(0)),
        "largest z-score, by all normal rows": np.abs(scores(normal)).max(0),
        "largest z-score, by the 30 rows before": np.abs(
            scores(normal[normal < rows[0]][-30:])
        ).max(0),
    }
    return {name: [METRICS[at] for at in np.argsort(-size)] for name, size in sizes.items()}


def causal_columns():
    shares, strong = {}, []
    for server, published in servers():
        incidents = sapwood.explain(server, "label").incidents
        for rows, causes in published:
            incident = max(incidents, key=lambda one: np.isin(one.rows, rows).sum())
            strong.append(incident.strong)
            for name, ranked in (
                {"Sapwood": list(incident.changes)} | z_scores(server, rows)
            ).items():
                found = causes.intersection(ranked[: len(causes)])
                shares.setdefault(name, []).append(len(found) / len(causes))
    means = {name: np.mean(found) for name, found in shares.items()}
    target = {"Sapwood": f"≥ 0.82: {verdict(means['Sapwood'] >= 0.82)}"}
    print_table(
        [f"{len(strong)} incidents", "published columns among the first k", "target"],
        [(name, f"{mean:.3f}", target.get(name, "")) for name, mean in means.items()],
    )
    print(f"{sum(strong)} of the {len(strong)} are strong.\n")


def healthy_and_lone():
    uncautioned, strong, only_time = [], [], []
    for server, published in servers():
        healthy = server.head(DAY + HEALTHY_INCIDENT).with_columns(
            label=pl.int_range(pl.len()) >= DAY
        )
        result = sapwood.explain(healthy, "label")
        uncautioned.append(any(not rule.cautions for rule in result.rules))
        strong.append(any(incident.strong for incident in result.incidents))
        rows = published[0][0]
        rules = sapwood.summarize(server[rows[0] - DAY : rows[-1] + 1], "label")
        only_time.append({name for rule in rules for name in rule.columns} == {"time"})
    either = np.logical_or(uncautioned, strong).sum()
    print_table(
        ["case", f"of {len(strong)} servers", "target"],
        [
            ("a healthy day, its end labelled: a rule with no caution", sum(uncautioned), ""),
            ("a strong incident", sum(strong), ""),
            ("either", either, f"≤ 2: {verdict(either <= 2)}"),
            (
                "one incident and the day before: rules on the time alone",
                sum(only_time),
                f"0: {verdict(not any(only_time))}",
            ),
        ],
    )


def slices():
    rows, truth = public("video_counts")
    found = 0
    for name, cause in truth.iter_rows():
        case = rows.filter(case=name).drop("case")
        case = case.select(column for column in case if column.count())
        tests = (pl.col(column) == value for column, value in json.loads(cause).items())
        published = case.select(pl.all_horizontal(tests)).to_series().to_numpy()
        if rules := sapwood.summarize(case, "value", weight="cnt"):
            matched, counts = rules[0].matches(case), case["cnt"].to_numpy()
            found += counts[matched & published].sum() >= 0.95 * counts[matched | published].sum()
    print_table(
        ["case", f"of {truth.height} incidents", "target"],
        [("the first rule is the published slice", found, f"≥ 24: {verdict(found >= 24)}")],
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", sapwood.DataWarning)
    causal_columns()
    healthy_and_lone()
    slices()
