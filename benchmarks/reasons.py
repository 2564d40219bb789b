"""The quality of reasons, beside TreeSHAP on an isolation forest and beside z-scores."""

from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import sapwood
from benchmarks.common import data_path, labelled, print_table, verdict

PLANTED_SETS = ("cardio", "pageblocks", "pendigits", "satimage-2", "annthyroid")
ALTERED = 30


def tree_shap(normal, rows):
    import shap

    forest = IsolationForest(random_state=0).fit(normal)
    return -shap.TreeExplainer(forest).shap_values(rows)  # short paths are odd


def z_scores(normal, rows):
    return ((rows - normal.mean()) / normal.std()).abs().fillna(0).to_numpy()


def peers_columns(normal, rows):
    """Each peer's top two columns for each row."""
    weights = {"TreeSHAP": tree_shap(normal, rows), "z-score": z_scores(normal, rows)}
    return {
        name: [set(rows.columns[np.argsort(-row)[:2]]) for row in table]
        for name, table in weights.items()
    }


def columns_of(reasons):
    return [set(reason.rule.columns if reason.rule else ()) for reason in reasons]


def spikes(normal, random):
    rows = normal.sample(ALTERED, random_state=random).copy()
    columns = random.choice(normal.columns[normal.std() > 0], ALTERED)
    for label, name in zip(rows.index, columns, strict=True):
        rows.loc[label, name] = normal[name].max() + random.uniform(0.5, 2) * normal[name].std()
    return rows, columns


def broken_pairs(normal, random):
    correlations = normal.corr("spearman").stack().dropna()
    correlations = correlations[[a != b for a, b in correlations.index]]
    pairs = correlations[correlations.abs() >= min(0.7, correlations.abs().max())]
    rows, columns = [], []
    for at in random.integers(len(pairs), size=ALTERED):
        kept, moved = pairs.index[at]
        row = normal[normal[kept] >= normal[kept].quantile(0.9)].sample(random_state=random).copy()
        row[moved] = normal[moved].quantile(random.uniform(0, 0.1) + 0.9 * (pairs.iloc[at] < 0))
        rows.append(row)
        columns.append(moved)
    return pd.concat(rows), columns


def planted():
    figures = defaultdict(list)
    for seed, name in enumerate(PLANTED_SETS):
        frame, labels = labelled(f"numeric/{name}")
        random = np.random.default_rng(seed)
        shuffled = frame[~labels].astype(float).sample(frac=1, random_state=random)
        held_out, half = shuffled.iloc[::2], shuffled.iloc[1::2]
        ordinary = sapwood.Explainer(half).why(held_out.iloc[:200])
        figures["ordinary", "strong"] += [reason.strong for reason in ordinary]
        for kind, plant in (("spike", spikes), ("broken pair", broken_pairs)):
            rows, altered = plant(half, random)
            normal = half.drop(index=rows.index)
            reasons = sapwood.Explainer(normal).why(rows)
            named = {"Sapwood": columns_of(reasons), **peers_columns(normal, rows)}
            for method, sets in named.items():
                figures[kind, method] += [
                    column in found for column, found in zip(altered, sets, strict=True)
                ]
            figures[kind, "columns"] += map(len, named["Sapwood"])
            figures[kind, "strong"] += [reason.strong for reason in reasons]
            figures["all", "matched"] += [
                r.rule.matches(held_out).mean() for r in reasons if r.rule
            ]
    mean = {key: np.mean(values) for key, values in figures.items()}
    for kind, hits, most in (("spike", 0.98, 1.1), ("broken pair", 0.95, 2.5)):
        theirs = [f"{mean[kind, method]:.2f}" for method in ("TreeSHAP", "z-score")]
        yield (
            f"{kind}: hits",
            f"{mean[kind, 'Sapwood']:.2f}",
            *theirs,
            f"≥ {hits}",
            verdict(mean[kind, "Sapwood"] >= hits),
        )
        yield (
            f"{kind}: columns",
            f"{mean[kind, 'columns']:.2f}",
            2,
            2,
            f"≤ {most}",
            verdict(mean[kind, "columns"] <= most),
        )
    matched, spike, ordinary = (
        mean["all", "matched"],
        mean["spike", "strong"],
        mean["ordinary", "strong"],
    )
    yield (
        "held-out normal rows matched",
        f"{matched:.2%}",
        "",
        "",
        "≤ 0.3%",
        verdict(matched <= 0.003),
    )
    yield "strong: spikes", f"{spike:.0%}", "", "", "≥ 90%", verdict(spike >= 0.9)
    yield "strong: ordinary rows", f"{ordinary:.1%}", "", "", "≤ 8%", verdict(ordinary <= 0.08)
    yield "strong: broken pairs", f"{mean['broken pair', 'strong']:.0%}", "", "", "", ""


def subspaces():
    scores = defaultdict(list)
    for width in ("010", "020", "030", "050"):
        frame, labels = labelled(f"subspaces/hics_{width}")
        truth = (
            pd.read_csv(data_path(f"subspaces/hics_{width}.truth"))
            .groupby("row")
            .features.agg(";".join)
        )
        normal, rows = frame[~labels], frame.iloc[truth.index]
        reasons = sapwood.Explainer(normal, max_conditions=5).why(rows)
        true_sets = [set(text.split(";")) for text in truth]
        for method, sets in {"Sapwood": columns_of(reasons), **peers_columns(normal, rows)}.items():
            scores[method] += [
                2 * len(a & b) / (len(a) + len(b)) for a, b in zip(sets, true_sets, strict=True)
            ]
    means = [np.mean(values) for values in scores.values()]
    yield (
        "HiCS, all anomalies: F1 of the columns",
        *(f"{mean:.2f}" for mean in means),
        "≥ 0.55",
        verdict(means[0] >= 0.55),
    )


def noise():
    rows = np.random.default_rng(0).standard_normal((10_000, 10))
    strong = np.mean([reason.strong for reason in sapwood.explain(rows).reasons.values()])
    yield "strong: the built-in detector's alerts on pure noise", f"{strong:.0%}", "", "", "", ""


if __name__ == "__main__":
    print_table(
        ["case", "Sapwood", "TreeSHAP", "z-score", "target", ""],
        [*planted(), *subspaces(), *noise()],
    )
