"""Allow-lists: the false alerts that they suppress, and the attacks that they hide.

Each method is fitted on the `fit` part of waf_alerts. For attacks of a new kind, it is fitted
without one kind and tried on all the attacks of that kind. The peers turn the labels round.
A second table tries allow-lists on the later part of logs with several columns.
"""

import warnings

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import sapwood
from benchmarks.common import data_path, print_table


def allow_list(fit):
    rules = sapwood.allow_list(fit.select("payload"), fit["true"])
    return lambda rows: rules.predict(rows.select("payload"))


def inverted_summary(fit):
    rules = sapwood.summarize(fit.select("payload"), ~fit["true"])
    return lambda rows: rules.predict(rows.select("payload"))


def tree(fit):
    characters = CountVectorizer(analyzer="char", ngram_range=(1, 2), binary=True)
    model = make_pipeline(characters, DecisionTreeClassifier(max_leaf_nodes=16, random_state=0))
    model.fit(fit["payload"], ~fit["true"])
    return lambda rows: model.predict(rows["payload"]).astype(bool)


METHODS = {
    "`allow_list`": allow_list,
    "`summarize`, labels inverted": inverted_summary,
    "a tree of 16 leaves on characters and their pairs": tree,
}


LOGS = {
    "alerts/web_scans": (),  # only its errors, as a crude detector would alert on them
    "lines/auth_bruteforce_raw": (),
    "logs/zeek_http_probes": ("kind",),
    "logs/sysmon_processes": ("campaign",),
    "logs/cloudtrail_stratus": (),
    "logs/ait_alerts": ("network",),
}


def on_later_rows():
    rows = []
    for name, dropped in LOGS.items():
        alerts = pl.read_csv(data_path(name), infer_schema_length=None).drop(dropped)
        if name == "alerts/web_scans":
            alerts = alerts.filter(pl.col("line").str.contains(r'" [45]\d\d '))
        fit, test = (alerts.filter(part=part).drop("part") for part in ("fit", "test"))
        with warnings.catch_warnings(action="ignore", category=sapwood.DataWarning):
            suppressed = sapwood.allow_list(fit, "label").predict(test)
        true = test["label"].to_numpy() == 1
        hidden = f"{suppressed[true].sum():,} of {true.sum():,}"
        rows.append([name.partition("/")[2], f"{np.mean(suppressed[~true]):.0%}", hidden])
    print_table(["log", "false alerts suppressed", "attacks hidden"], rows)


def main():
    alerts = pl.read_csv(data_path("logs/waf_alerts"), infer_schema=False)
    alerts = alerts.with_columns(true=pl.col("label") == "1")
    fit, test = (alerts.filter(part=part) for part in ("fit", "test"))
    kinds = alerts.filter("true")["attack_type"].unique().sort()
    rows = []
    for name, method in METHODS.items():
        suppressed, true = method(fit)(test), test["true"].to_numpy()
        row = [
            name,
            f"{np.mean(suppressed[~true]):.1%}",
            f"{suppressed[true].sum()} of {true.sum():,}",
        ]
        for kind in kinds:
            hidden = method(fit.filter(pl.col("attack_type") != kind))(
                alerts.filter(attack_type=kind)
            )
            row.append(f"{hidden.sum()} of {len(hidden):,}")
        rows.append(row)
    headings = ["false alerts suppressed", "attacks hidden", *(f"new: {kind}" for kind in kinds)]
    print_table(["method", *headings], rows)
    on_later_rows()


if __name__ == "__main__":
    main()
