"""The paper's donut, iris and Letter experiments. Give a folder to draw the three figures into."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.patches import Rectangle
from sklearn.datasets import load_iris

import sapwood
from benchmarks.common import donut, labelled, print_table

BEST_BY_LIFT = (
    "x8<1.8 x15>7.8", "x2<1.8 x3>4.5 x9>8.8", "x5>6.8 x8<1.8 x15>7", "x5>5 x9>8.2 x10<5.2",
    "x4<2.2 x6>8.2 x9>7.8", "x2<5.6 x3>7.2 x8<1.2", "x1>4.5 x8<1.8 x15>7.8",
    "x7<5.8 x8<2.5 x15>7.8", "x2<4.8 x9>8 x11>9.8", "x11>9 x14>13",
)  # fmt: skip


def published_rules():
    def condition(text):
        op = "<" if "<" in text else ">"
        column, value = text.split(op)
        return sapwood.Condition(column, op, float(value))

    return sapwood.RuleSet(sapwood.Rule(map(condition, text.split())) for text in BEST_BY_LIFT)


def numbered(frame):
    """The paper names columns from x1."""
    return pd.DataFrame(np.asarray(frame), columns=[f"x{i + 1}" for i in range(frame.shape[1])])


def donut_experiment():
    rows, labels = donut()
    return (
        rows,
        labels,
        sapwood.grow_forest(rows, labels, saplings=10, size=100, sampling="nearest"),
    )


def iris_experiment():
    flowers, species = load_iris(return_X_y=True)
    rows, labels = numbered(flowers), species == 2
    return rows, labels, sapwood.grow_forest(rows, labels, saplings=5, size=50)


def letter_experiment():
    frame, labels = labelled("numeric/letter")
    rows = numbered(frame)
    return rows, labels, sapwood.grow_forest(rows, labels, saplings=20, size=250)


def print_rules(name, forest, rules):
    print(f"{name}: {len(forest):,} saplings, {len(forest.aggregate()):,} rules\n")
    stats = [(rule, rule.stats) for rule in rules]
    table = [
        (
            f"`{r}`",
            f"{s.support:.3f}",
            f"{s.confidence:.2f}",
            f"{s.lift:.2f}",
            f"{s.confidence_boost:.2f}",
        )
        for r, s in stats
    ]
    print_table(["rule", "support", "confidence", "lift", "boost"], table)


def draw_rules(ax, rows, labels, rules, x, y):
    """Every rule that needs no column but these two, as the box that it takes."""
    for side, colour, name in ((~labels, "#6f93bd", "normal"), (labels, "#e8590c", "anomaly")):
        ax.scatter(rows[x][side], rows[y][side], 10, colour, label=name)
    limits = {x: ax.get_xlim(), y: ax.get_ylim()}
    for rule in rules:
        if set(rule.columns) <= {x, y}:
            box = {name: list(ends) for name, ends in limits.items()}
            for condition in rule.conditions:
                box[condition.columns[0]][condition.op.startswith("<")] = condition.value
            corner, size = (box[x][0], box[y][0]), (np.ptp(box[x]), np.ptp(box[y]))
            ax.add_patch(Rectangle(corner, *size, fc="#2f9e6214", ec="#2f9e62", zorder=0))
    ax.set(xlabel=x, ylabel=y, xlim=limits[x], ylim=limits[y])


def draw_ranks(ax, rules):
    by_boost = {rule: rank for rank, rule in enumerate(rules.rank("boost"), 1)}
    ax.scatter(
        range(1, len(rules) + 1), [by_boost[rule] for rule in rules.rank("lift")], 5, "#2f9e62"
    )
    ax.set(xlabel="rank by lift", ylabel="rank by confidence boost")


def main(folder):
    figures = {}
    for name, experiment, panels in (
        ("donut", donut_experiment, [("x1", "x2")]),
        ("iris", iris_experiment, [("x3", "x4"), ("x2", "x4"), ("x1", "x4")]),
    ):
        rows, labels, forest = experiment()
        print_rules(name, forest, forest.aggregate())
        figures[name], axes = plt.subplots(
            1, len(panels), figsize=(1 + 3.4 * len(panels), 4), squeeze=False, layout="constrained"
        )
        for ax, (x, y) in zip(axes[0], panels, strict=True):
            draw_rules(ax, rows, labels, forest.aggregate(), x, y)
        figures[name].legend(
            *axes[0, 0].get_legend_handles_labels(),
            loc="outside upper left",
            ncols=2,
            frameon=False,
        )

    rows, labels, forest = letter_experiment()
    rules = forest.aggregate()
    print_rules("Letter", forest, rules.rank("lift")[:10])
    small = sapwood.grow_forest(rows, labels, saplings=20, size=60)
    counts = [
        (name, len(own), *(len(own.filter(by, above=1)) for by in ("lift", "boost")))
        for name, own in (
            ("250", rules),
            ("60", small.aggregate()),
            ("60, uncut", small.aggregate(tau=1)),
        )
    ]
    print_table(["grow sets of", "rules", "with lift over 1", "with boost over 1"], counts)
    tens = {
        "the paper's ten by lift": published_rules().measure(rows, labels),
        "our ten by lift": rules.rank("lift")[:10],
        "our ten by boost": rules.rank("boost")[:10],
        "`select`": rules.select(rows, labels),
        "`refine`": rules.refine(rows, labels),
    }
    matches = {name: ten.predict(rows) for name, ten in tens.items()}
    table = [
        (
            name,
            f"{min(r.stats.lift for r in tens[name]):.2f}",
            np.sum(hit & labels),
            f"{labels[hit].mean():.2f}",
        )
        for name, hit in matches.items()
    ]
    print_table(["rules", "lowest lift", "anomalies matched, of 787", "precision"], table)
    figures["letter"], ax = plt.subplots(figsize=(4.6, 4), layout="constrained")
    draw_ranks(ax, rules)
    for name, figure in figures.items() if folder else ():
        folder.mkdir(parents=True, exist_ok=True)
        figure.savefig(folder / f"{name}.png", dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
