"""Slow and obvious twins of the kernels, and of matching."""

import ipaddress
import itertools
import math
import operator
import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from sapwood.rules.alphabet import CHARACTER_CLASSES

COMPARE = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
TICKS = {"epoch milliseconds": 10**3, "epoch microseconds": 10**6, "epoch nanoseconds": 10**9}
SHARES = {"digit_share": "0123456789", "vowel_share": "aeiouAEIOU"}
FINDERS = {"contains": operator.contains, "starts with": str.startswith, "ends with": str.endswith}


def is_gap(value):
    return value is None or value != value


def term(condition, row):
    """The value that a condition tests in a row, which is a dict; None where it is missing."""
    cells = [row[name] for name in condition.columns]
    if any(is_gap(c) or c in codes for c, codes in zip(cells, condition.missing, strict=True)):
        return None
    if condition.term == "column":
        return cells[0]
    if condition.term == "length":
        return len(cells[0])
    if condition.term in SHARES:
        return np.mean([c in SHARES[condition.term] for c in cells[0]]) if cells[0] else None
    if condition.term in ("hour", "weekday"):
        moment = cells[0]
        if condition.kind != "time":
            seconds = moment // TICKS.get(condition.kind, 1)
            moment = datetime.fromtimestamp(seconds, UTC)
        moment = moment.astimezone(ZoneInfo(condition.zone)) if condition.zone else moment
        return moment.hour if condition.term == "hour" else moment.isoweekday()
    left, right = map(float, cells)
    if condition.term == "ratio":
        value = left / right if right else None
    else:
        value = {"difference": left - right, "product": left * right}[condition.term]
    return None if is_gap(value) else value


def fold_case(text):
    return "".join(letter.lower()[0] for letter in text).replace("ς", "σ")


def address(text):
    text = text.strip(" ")
    if found := re.fullmatch(r"\[(.*)\](:[0-9]+)?", text) or re.fullmatch("([^:]*):[0-9]+", text):
        text = found[1]
    try:
        parsed = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(parsed, "ipv4_mapped", None) or parsed


def consists_of(text, allowed):
    def class_of(letter):
        return next((n for n, r in CHARACTER_CLASSES.items() if re.match(f"[{r}]", letter)), None)

    runs = ["".join(run) for _, run in itertools.groupby(text, lambda c: class_of(c) is None)]
    words = [run for run in runs if class_of(run[0])]
    return (
        bool(words)
        and all(class_of(letter) in allowed for letter in "".join(words))
        and all(run in allowed for run in runs if run not in words)
        and (runs[0] in words or "separator first" in allowed)
    )


def holds(condition, row):
    value = term(condition, row)
    if value is None or condition.op.startswith("is "):
        return condition.op == ("is missing" if value is None else "is present")
    if condition.op in COMPARE:
        return COMPARE[condition.op](value, condition.value)
    if condition.op == "consists of":
        return consists_of(value, condition.value)
    op, wanted = condition.op.removeprefix("not "), not condition.op.startswith("not ")
    if op == "in network":
        networks, value = map(ipaddress.ip_network, condition.value), address(value)
        return value is not None and any(value in network for network in networks) == wanted
    if condition.kind == "list":
        return any(item in value for item in condition.value) == wanted
    if op == "in":
        return (value in condition.value) == wanted
    return any(FINDERS[op](fold_case(value), fold_case(p)) for p in condition.value) == wanted


def matches(rule, frame):
    rows = frame.select(rule.columns).iter_rows(named=True)
    return np.array([all(holds(c, row) for c in rule.conditions) for row in rows], dtype=bool)


def measures(matched, flags):
    precision = flags[matched].mean() if matched.any() else 0.0
    return {
        "matched": matched.sum(),
        "anomalies": flags[matched].sum(),
        "support": matched.mean(),
        "precision": precision,
        "recall": matched[flags].mean(),
        "lift": precision / flags.mean(),
    }


def in_box(values, box):
    """`values` has a row for each feature. A side is (feature, low, high), or NaNs for a gap."""
    inside = np.ones(values.shape[1], dtype=bool)
    for feature, low, high in box:
        column = values[int(feature)]
        inside &= np.isnan(column) if np.isnan(low) else (low <= column) & (column <= high)
    return inside


def entropy(share):
    return -sum(p * math.log2(p) for p in (share, 1 - share) if p)


def gini(share):
    return 1 - share**2 - (1 - share) ** 2


def best_splits(anomaly, normal, impurity, features):
    """Try every threshold. Return {(feature, keeps the rows above): the normal rows kept}."""
    rows, scored = np.vstack([anomaly, normal]), []
    is_odd = np.arange(len(rows)) == 0
    for feature in features:
        for low, high in itertools.pairwise(np.unique(rows[:, feature])):
            above = rows[:, feature] > (low + high) / 2
            left_over = sum(s.mean() * impurity(is_odd[s].mean()) for s in (above, ~above))
            kept = normal[above[1:] == above[0]]
            scored.append((round(left_over, 12), (feature, bool(above[0])), kept))
    least = min((score for score, *_ in scored), default=None)
    return {split: kept for score, split, kept in scored if score == least}


def best_range_gain(codes, gains, bins):
    """The most that one bound, `is missing` or no bound at all can keep."""
    kept = [codes == 0, codes >= 0]
    for cut in range(1, bins + 1):
        kept += [codes >= cut, (codes > 0) & (codes <= cut)]
    return max(gains[rows].sum() for rows in kept)


def fewest_sides(row, normal, most):
    """The fewest one-sided bounds, one a column, that keep the row and no normal row."""
    for size in range(1, most + 1):
        for columns in itertools.combinations(range(len(row)), size):
            for signs in itertools.product((1, -1), repeat=size):
                beyond = signs * (normal[:, columns] - row[list(columns)]) >= 0
                if not beyond.all(axis=1).any():
                    return size
    return None


def nearest_distance(row, normal, columns):
    squares = 0
    for value, values in zip(row[columns], normal.T[columns], strict=True):
        steps = abs(values - value) / values.std()
        if values.min() > 0 and values.std() > values.mean():
            logs = np.log(values + values.min())
            steps = np.maximum(steps, abs(logs - np.log(value + values.min())) / logs.std())
        squares += steps**2
    return np.sqrt(squares).min()


def votes_of_a_tree(known, odd, unknown):
    """On one feature whose values are whole, every pure tree gives a known value its own share."""
    return [odd[known == value].mean() for value in unknown]
