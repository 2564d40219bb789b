"""Allow-lists: the false alerts that they suppress, and the attacks that they hide.

Each method is fitted on the `fit` part of waf_alerts. For attacks of a new kind, it is fitted
without one kind and tried on all the attacks of that kind. The peers turn the labels round.
"""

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


if __name__ == "__main__":
    main()
