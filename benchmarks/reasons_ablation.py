"""What each tuned number of the reasons is worth. Name some to vary only those."""

import sys
from collections import defaultdict
from contextlib import contextmanager

import numpy as np

from benchmarks.common import labelled, print_table
from benchmarks.detector import NOT_FEATURES
from benchmarks.reasons import PLANTED_SETS, broken_pairs, columns_of, hics, mean_f1
from sapwood import Explainer
from sapwood.base.options import resolve
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.reasons.drafts import AnomalyIndex
from sapwood.reasons.reasoner import Background, Reasoner
from sapwood.reasons.tuning import TUNING
from sapwood.rules.evaluate import all_hold

# Each number, with the value at which it has no effect.
NEUTRAL = {
    "wide_stretch": np.inf,
    "narrowest_stretch": 0.0,
    "widest_side": 1.0,
    "side_price": 1.0,
    "real_hole": 1e-9,
    "settled_chance": 0.0,
    "rare_rows": 0,
    "seldom_new": 1.0,
    "sharing_anomalies": np.inf,
    "common_words": 0,
}
REAL_SETS = ("mixed/hypothyroid", "logs/sysmon_processes", "logs/bgl", "logs/dga_domains")
EXPLAINED, HELD_OUT = 60, 1_500


@contextmanager
def tuned(**numbers):
    before = vars(TUNING).copy()
    vars(TUNING).update(numbers)
    yield
    vars(TUNING).update(before)


def planted(seed, name):
    frame, labels = labelled(f"numeric/{name}")
    random = np.random.default_rng(seed)
    half = frame[~labels].astype(float).sample(frac=0.5, random_state=random)
    rows, altered = broken_pairs(half, random)
    return half.drop(index=rows.index), rows, altered


def real(name):
    frame, labels = labelled(name)
    frame = frame.drop(columns=[*NOT_FEATURES, "diagnosis"], errors="ignore")
    return prepare(frame, Request(resolve({"context": False}, labels)))


def on_real_rows(study, figures):
    """Half of each kind of row is known. The other half shows how far a reason carries."""
    normal, odd = study.population.normal_rows(), study.population.anomalous_rows().table
    known, new = normal._replace(members=normal.members[::2]), normal.members[1::2][:HELD_OUT]
    known_odd, new_odd = (odd.take(np.arange(half, odd.height, 2)) for half in (0, 1))
    features = [*study.features, *study.schema.patterns]
    reasoner = Reasoner(study, known, features, None)
    rows = known_odd.take(np.linspace(0, known_odd.height - 1, EXPLAINED).astype(int))
    background = Background(anomalies=AnomalyIndex(reasoner.baseline, known_odd))
    rules = [reason.rule for reason in reasoner.explain(rows, background, []) if reason.rule]
    for name, table in (("normal", normal.table.take(new)), ("anomalies", new_odd)):
        shares = {rule: all_hold(rule.conditions, table).mean() for rule in set(rules)}
        figures[name].append(np.mean([shares[rule] for rule in rules]))
    figures["conditions"].append(np.mean([len(rule.conditions) for rule in rules]))


def measured(pairs, subspaces, studies):
    figures = defaultdict(list)
    for normal, rows, altered in pairs:
        named = columns_of(Explainer(normal).why(rows))
        figures["hits"] += [column in found for column, found in zip(altered, named, strict=True)]
        figures["columns"] += map(len, named)
    for normal, rows, true_sets in subspaces:
        named = columns_of(Explainer(normal, max_conditions=5).why(rows))
        figures["F1"].append(mean_f1(named, true_sets))
    for study in studies:
        on_real_rows(study, figures)
    forms = {"hits": ".3f", "columns": ".2f", "F1": ".3f", "anomalies": ".1%", "normal": ".2%"}
    return [
        f"{np.mean(figures[name]):{form}}" for name, form in {**forms, "conditions": ".2f"}.items()
    ]


def results(names):
    pairs = [planted(*case) for case in enumerate(PLANTED_SETS)]
    data = pairs, [hics(width) for width in ("020", "050", "100")], list(map(real, REAL_SETS))
    yield "as it is", *measured(*data)
    for name in names:
        with tuned(**{name: NEUTRAL[name]}):
            yield f"without `{name}`", *measured(*data)


if __name__ == "__main__":
    headings = ["broken pairs: hits", "columns", "HiCS: F1", "new anomalies matched"]
    headings += ["new normal rows matched", "conditions"]
    print_table(["", *headings], results(sys.argv[1:] or NEUTRAL))
