"""The quality of reasons, beside SHAP, z-scores and residuals. Name cases to run only those."""

import sys
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sapwood
from benchmarks.common import data_path, labelled, print_table, verdict

PLANTED_SETS = ("cardio", "pageblocks", "pendigits", "satimage-2", "annthyroid")
DETECTOR_SETS = ("cells/taxis", "numeric/pageblocks", "numeric/cardio")
ALTERED = 30


def tree_shap(normal, rows):
    import shap

    forest = IsolationForest(random_state=0).fit(normal)
    return -shap.TreeExplainer(forest).shap_values(rows)  # short paths are odd


def z_scores(normal, rows):
    return ((rows - normal.mean()) / normal.std()).abs().fillna(0).to_numpy()


def residuals(normal, rows):
    """How far each value is from what the other columns predict, by the inverse covariance."""
    spread = normal.std().replace(0, 1)
    scaled = [((part - normal.mean()) / spread).fillna(0).to_numpy() for part in (normal, rows)]
    precision = np.linalg.inv(np.cov(scaled[0].T) + 1e-6 * np.eye(normal.shape[1]))
    return np.abs(scaled[1] @ precision) / np.sqrt(np.diag(precision))


PEERS = {"SHAP": tree_shap, "z-score": z_scores, "residual": residuals}


def peers_columns(normal, rows, counts):
    """Each peer's top columns for each row, so many for each."""
    weights = {name: peer(normal, rows) for name, peer in PEERS.items()}
    return {
        name: [
            set(rows.columns[np.argsort(-row)[:n]]) for row, n in zip(table, counts, strict=True)
        ]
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
            named = {"Sapwood": columns_of(reasons), **peers_columns(normal, rows, [2] * ALTERED)}
            for method, sets in named.items():
                figures[kind, method] += [
                    column in found for column, found in zip(altered, sets, strict=True)
                ]
            figures[kind, "importance"] += [
                column in list(reason.importance)[:2]
                for column, reason in zip(altered, reasons, strict=True)
            ]
            figures[kind, "columns"] += map(len, named["Sapwood"])
            figures[kind, "strong"] += [reason.strong for reason in reasons]
            figures["all", "matched"] += [
                r.rule.matches(held_out).mean() for r in reasons if r.rule
            ]
    mean = {key: np.mean(values) for key, values in figures.items()}
    for kind, hits, most in (("spike", 0.98, 1.1), ("broken pair", 0.95, 2.5)):
        theirs = [mean[kind, peer] for peer in PEERS]
        yield line(f"{kind}: hits", mean[kind, "Sapwood"], theirs, least=hits)
        yield line(f"{kind}: columns", mean[kind, "columns"], [2] * 3, most=most)
        yield line(f"{kind}: hits by `importance`", mean[kind, "importance"], theirs)
    yield line("held-out normal rows matched", mean["all", "matched"], most=0.003, form=".2%")
    yield line("strong: spikes", mean["spike", "strong"], least=0.9, form=".0%")
    yield line("strong: broken pairs", mean["broken pair", "strong"], form=".0%")
    yield line("strong: ordinary rows", mean["ordinary", "strong"], most=0.08, form=".1%")


def hics(width):
    """The normal rows, the anomalies, and the columns in which each of those is odd."""
    frame, labels = labelled(f"subspaces/hics_{width}")
    truth = pd.read_csv(data_path(f"subspaces/hics_{width}.truth"))
    truth = truth.groupby("row").features.agg(";".join)
    return frame[~labels], frame.iloc[truth.index], [set(text.split(";")) for text in truth]


def mean_f1(sets, true_sets):
    return np.mean(
        [2 * len(a & b) / (len(a) + len(b)) for a, b in zip(sets, true_sets, strict=True)]
    )


def subspaces():
    """The peers are told how many columns each row is odd in. Sapwood's rule is not."""
    scores = defaultdict(list)
    for width in ("010", "020", "030", "050", "100"):
        normal, rows, true_sets = hics(width)
        reasons, counts = (
            sapwood.Explainer(normal, max_conditions=5).why(rows),
            list(map(len, true_sets)),
        )
        named = {
            "rule": columns_of(reasons),
            "importance": [
                set(list(r.importance)[:n]) for r, n in zip(reasons, counts, strict=True)
            ],
            **peers_columns(normal, rows, counts),
        }
        for method, sets in named.items():
            scores[method].append(mean_f1(sets, true_sets))
    ours, ranked, *theirs = np.array(list(scores.values()))
    yield line("HiCS, five sets: F1 of the columns", ours.mean(), np.mean(theirs, 1), least=0.9)
    yield line("the same, by the top of `importance`", ranked.mean(), np.mean(theirs, 1))
    yield line("HiCS, 100 columns", ours[-1], [peer[-1] for peer in theirs])


def noise():
    """Three seeds each of 10,000 × 10 normal numbers and of three other kinds of 3,000 × 5."""
    strong, silent, spikes_strong = [], [], []
    for random in map(np.random.default_rng, range(3)):
        others = (random.random, random.standard_exponential, partial(random.lognormal, 0, 1))
        for rows in (random.standard_normal((10_000, 10)), *(draw((3_000, 5)) for draw in others)):
            result = sapwood.explain(rows)
            strong.append(np.mean([reason.strong for reason in result.reasons.values()]))
            silent.append(not result.rules)
        rows = random.standard_normal((3_000, 5))
        rows[np.arange(15), random.integers(5, size=15)] = random.choice([-6, 6], 15)
        reasons = sapwood.explain(rows).reasons
        spikes_strong += [row in reasons and reasons[row].strong for row in range(15)]
    yield line(
        "strong: the built-in detector's alerts on noise", np.mean(strong), most=0.3, form=".0%"
    )
    yield line("the same, in the worst of 12 tables", max(strong), most=0.3, form=".0%")
    yield line("tables of noise that get no rules", np.mean(silent), form=".0%")
    yield line(
        "strong: spikes of 6 deviations in it", np.mean(spikes_strong), least=0.9, form=".0%"
    )


def counterfactuals():
    for name, hidden in (
        ("nslkdd_rare", ["attack", "attack_category"]),
        ("hypothyroid", ["diagnosis"]),
    ):
        frame, labels = labelled(f"mixed/{name}", hidden)
        result = sapwood.explain(frame, labels)
        changes = {row: r.counterfactual for row, r in result.reasons.items() if r.counterfactual}
        changed = pd.DataFrame([frame.iloc[row].to_dict() | new for row, new in changes.items()])
        with warnings.catch_warnings(action="ignore", category=sapwood.DataWarning):
            inside = result.rules.predict(changed).sum()
        yield line(
            f"{name}: anomalies with a counterfactual", len(changes) / labels.sum(), form=".0%"
        )
        yield line("its columns", np.mean(list(map(len, changes.values()))))
        yield line("of those, still in a rule of the summary", inside, most=0, form="d")


def forest(frame):
    model = IsolationForest(random_state=0).fit(frame.to_numpy())
    return model, lambda rows: -model.score_samples(np.asarray(rows))


def local_outlier_factor(frame):
    model = make_pipeline(StandardScaler(), LocalOutlierFactor(novelty=True)).fit(frame.to_numpy())
    return model, lambda rows: -model.score_samples(np.asarray(rows))


def autoencoder(frame):
    scaler = StandardScaler().fit(frame.to_numpy())
    scaled, layers = scaler.transform(frame.to_numpy()), (16, max(2, frame.shape[1] // 3), 16)
    model = MLPRegressor(hidden_layer_sizes=layers, max_iter=60, random_state=0).fit(scaled, scaled)

    def error(rows):
        scaled = scaler.transform(np.asarray(rows))
        return ((model.predict(scaled) - scaled) ** 2).sum(axis=1)

    return model, error


def numeric_table(name):
    frame = pd.read_csv(data_path(name)).drop(columns="label", errors="ignore")
    return frame.select_dtypes("number").astype(float)


def shap_values(model, score, normal, rows):
    """TreeSHAP for the forest. Otherwise it is sampled, against 16 normal rows."""
    import shap

    if isinstance(model, IsolationForest):
        return -shap.TreeExplainer(model).shap_values(rows)
    np.random.seed(0)  # noqa: NPY002
    explainer = shap.KernelExplainer(score, shap.sample(normal, 16, random_state=0))
    return explainer.shap_values(rows, nsamples=200, l1_reg=False, silent=True)


def cleared_and_kept(score, cut, rows, named, others):
    """The share of trials in which other rows' values in the `named` columns clear the flag, and
    in which their values in all the other columns leave it.
    """
    rows, named = rows[:, None], named[:, None]
    mixed = np.where(named, others, rows), np.where(named, rows, others)
    replaced, kept = (score(table.reshape(-1, table.shape[2])) for table in mixed)
    return np.mean(replaced < cut), np.mean(kept >= cut)


def faithfulness(name, make):
    """The detector flags the top 2%, of which up to 50 are explained."""
    frame, random = numeric_table(name), np.random.default_rng(1)
    model, score = make(frame)
    result = sapwood.explain(frame, detector=score, top=0.02)
    table, chosen = frame.to_numpy(), random.permutation(list(result.reasons))[:50]
    rows, normal, reasons = table[chosen], table[~result.flagged], [*map(result.why, chosen)]
    cut, others = score(table[result.flagged]).min(), random.choice(normal, (len(rows), 30))
    sets = columns_of(reasons)
    ours = np.array([frame.columns.isin(list(columns)) for columns in sets])
    figures = {"columns": ours.sum(axis=1).mean()}
    weights = {
        "SHAP": shap_values(model, score, normal, rows),
        "z-score": z_scores(frame[~result.flagged], frame.iloc[chosen]),
        "residual": residuals(frame[~result.flagged], frame.iloc[chosen]),
    }
    named = {"Sapwood": ours}
    for peer, values in weights.items():
        named[peer] = np.argsort(np.argsort(-values), axis=1) < ours.sum(axis=1, keepdims=True)
    for method, marks in named.items():
        both = cleared_and_kept(score, cut, rows, marks, others)
        figures["cleared", method], figures["kept", method] = both
    changes = [reason.counterfactual or {} for reason in reasons]
    changed = pd.DataFrame(changes, chosen, frame.columns).astype(float).fillna(frame.iloc[chosen])
    important = [{name for name, share in r.importance.items() if share} for r in reasons]
    return figures | {
        "accepted": np.mean(score(changed) < cut),
        "importance": np.mean([a == b for a, b in zip(sets, important, strict=True)]),
        "counterfactual": np.mean([a == set(b) for a, b in zip(sets, changes, strict=True) if b]),
        "strong": np.mean([reason.strong for reason in reasons]),
    }


def detectors(tables=DETECTOR_SETS):
    """Every method names as many columns as the reason's rule has."""
    makers = (forest, local_outlier_factor, autoencoder)
    found = {make.__name__: [faithfulness(name, make) for name in tables] for make in makers}
    found["all"] = [figures for each in found.values() for figures in each]
    for name, each in found.items():
        mean = {key: np.mean([figures[key] for figures in each]) for key in each[0]}
        targets = {"cleared": max(0.75, mean["cleared", "SHAP"] + 0.06)}
        targets["kept"] = mean["kept", "SHAP"] - 0.04
        for measure, least in targets.items():
            ours, *theirs = (mean[measure, method] for method in ("Sapwood", *PEERS))
            yield line(f"{name}: {measure}", ours, theirs, least=least if name == "all" else None)
    yield line("columns in a rule", mean["columns"], most=2.2)
    yield line("importance on just those columns", mean["importance"], form=".0%")
    yield line("rows with a counterfactual that it accepts", mean["accepted"], form=".0%")
    yield line("of those, on just those columns", mean["counterfactual"], form=".0%")
    yield line("strong", mean["strong"], form=".0%")


def other_tables():
    """The same on three more tables, one of which is odd in dozens of columns at once."""
    return detectors(("numeric/annthyroid", "numeric/satimage-2", "numeric/mammography"))


def line(case, ours, theirs=(None,) * 3, *, least=None, most=None, form=".2f"):
    figures = ["" if figure is None else format(figure, form) for figure in (ours, *theirs)]
    if least is not None:
        return case, *figures, f"≥ {least:{form}}", verdict(ours >= least)
    if most is not None:
        return case, *figures, f"≤ {most:{form}}", verdict(ours <= most)
    return case, *figures, "", ""


CASES = {
    case.__name__: case
    for case in (planted, subspaces, noise, counterfactuals, detectors, other_tables)
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Stochastic Optimizer")  # the autoencoder is stopped early
    results = (row for name in sys.argv[1:] or CASES for row in CASES[name]())
    print_table(["case", "Sapwood", *PEERS, "target", ""], results)
