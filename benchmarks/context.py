"""Rules over earlier rows, with no option: what they win, and that they do no harm elsewhere."""

import warnings

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier

import sapwood
from benchmarks.common import data_path, f1, print_table, verdict
from sapwood.base.options import resolve
from sapwood.derive.windows import with_windows
from sapwood.features.feature import Encoding, Feature
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.rules.statistics import Statistic
from sapwood.schema.context import candidate_windows

TARGETS = {
    "context/handbook": 0.74,
    "context/sparkov": 0.87,
    "context/can_replay": 0.88,
    "context/planted_logins": 0.88,
    "context/zeek_portscan": 0.90,
    "context/ait_contiguous": 0.98,
    "lines/auth_bruteforce_raw": 0.88,
}
# The other tables that have a clock. Without one, the search is the same with and without context.
OTHERS = (
    "context/zeek_beacon", "context/gecco", "context/batadal", "context/nab_taxi",
    "lines/access_errors_raw", "logs/bgl", "logs/ait_alerts", "logs/ait_alerts_other",
    "logs/zeek_botnet", "logs/zeek_inbound", "logs/zeek_http_probes", "logs/sysmon_processes",
    "logs/cloudtrail_stratus",
)  # fmt: skip
NO_FEATURES = ("part", "network", "campaign", "kind", "event_label", "TX_FRAUD_SCENARIO")
MOST_HARM = 0.02


def parts(name):
    frame = pl.read_csv(data_path(name), infer_schema_length=None)
    sides = (frame.filter(pl.col("part") == part) for part in ("fit", "test"))
    return [side.drop(NO_FEATURES, strict=False) for side in sides]


def flagged(frame):
    return (frame["label"] == 1).to_numpy()


def rules_and_f1(fit, test, **options):
    rules = sapwood.summarize(fit, "label", **options)
    return rules, f1(flagged(test), np.asarray(rules.predict(test, history=fit)) == 1)


def peers(fit, test):
    """They get every term that Sapwood may try, and the columns that can recur."""
    learnt, whole = (
        prepare(rows, Request(resolve({}, "label"))) for rows in (fit, pl.concat([fit, test]))
    )
    windows = candidate_windows(learnt.population.table, learnt.schema)
    table = with_windows(whole.population.table, windows)
    features = [*(f for f in learnt.features if not f.tied_to), *map(Feature.of_window, windows)]
    columns = []
    for feature in features:
        values = Encoding.fit(feature, table, np.arange(len(fit))).encode(table)
        common = np.unique(values[values < 100])
        columns += [values == code for code in common] if feature.categorical else [values]
    matrix = np.column_stack(columns).clip(-1e30, 1e30)
    for model in (
        DecisionTreeClassifier(max_leaf_nodes=16, random_state=0),
        LGBMClassifier(reg_lambda=1.0, verbose=-1),
    ):
        model.fit(matrix[: len(fit)], flagged(fit))
        yield f1(flagged(test), model.predict(matrix[len(fit) :]))


def gains():
    for name, target in TARGETS.items():
        fit, test = parts(name)
        rules, score = rules_and_f1(fit, test)
        scores = (rules_and_f1(fit, test, context=False)[1], score, *peers(fit, test))
        conditions = sum(len(rule.conditions) for rule in rules)
        figures = (f"{each:.3f}" for each in scores)
        yield name, *figures, conditions, f"≥ {target:.2f}", verdict(score >= target)


def harms():
    for name in OTHERS:
        fit, test = parts(name)
        rules, score = rules_and_f1(fit, test)
        uses = any(c.term in set(Statistic) for rule in rules for c in rule.conditions)
        alone = rules_and_f1(fit, test, context=False)[1]
        met = verdict(score >= alone - MOST_HARM)
        yield name, f"{alone:.3f}", f"{score:.3f}", "yes" if uses else "no", met


def main():
    warnings.simplefilter("ignore")  # the test parts are known to differ
    headings = ["table", "context=False", "Sapwood", "tree", "boosting", "conditions", "target", ""]
    print_table(headings, gains())
    print_table(["table", "context=False", "Sapwood", "uses earlier rows", "no harm"], harms())


if __name__ == "__main__":
    main()
