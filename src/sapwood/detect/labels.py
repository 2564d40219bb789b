"""Which label values mean an anomaly."""

from collections.abc import Mapping

import polars as pl

from sapwood.base.errors import InputError
from sapwood.base.options import as_tuple
from sapwood.base.words import counted, exact, listing, option
from sapwood.rules.label_choice import LabelChoice, label_key

# (anomalous, normal). A lone 1 is taken as 0/1's.
_CONVENTIONS = (("1", "0"), ("-1", "1"), ("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"))
_SYNONYMS = {"true": "1", "false": "0", "1": "true", "0": "false", "t": "true", "f": "false"}


def choose_labels(
    values: Mapping[object, int],
    column: str | None,
    anomaly: object,
    normal: object,
    earlier: LabelChoice | None = None,
    labels: pl.Series | None = None,
) -> LabelChoice:
    """`values` counts the rows that have each label. With the `labels`, an error names a row."""
    counts: dict[str, int] = {}
    for value, rows in values.items():
        counts[label_key(value)] = counts.get(label_key(value), 0) + rows
    seen = listing(map(repr, sorted(counts, key=lambda key: (-counts[key], key))), most=10)
    if anomaly is not None or normal is not None:
        return LabelChoice(_named(anomaly, counts, seen), _named(normal, counts, seen), column)
    if earlier and _still_applies(earlier, set(counts), column):
        return LabelChoice(earlier.anomaly, earlier.normal, column)
    for odd, usual in _CONVENTIONS:
        if set(counts) <= {odd, usual}:
            return LabelChoice((odd,), (usual,), column)
    if len(counts) == 1:
        raise InputError(f"Every row has the label {seen}, so there is nothing to tell apart.")
    if len(counts) > 2 or len(set(counts.values())) == 1:
        tie = ", equally often" if len(counts) == 2 else ""
        score = f" If they are scores, use {option('scores')}." if len(counts) > 50 else ""
        if column and (rows := counts.get(label_key(column), 0)) and len(counts) > 2:
            score += f" If the header is repeated in {counted(rows, 'row')}, remove that."
        elif labels is not None and len(counts) == 3 and 1 in values.values():
            row = (labels.is_unique() & labels.is_in(list(values))).arg_true()[0]
            score += f" Only row {row} has {exact(labels[row])!r}; if it is not data, remove it."
        raise InputError(
            f"The labels take {len(counts):,} values{tie}: {seen}. "
            f"Say which are anomalies with {option('anomaly')} or {option('normal')}.{score}"
        )
    odd, usual = sorted(counts, key=counts.__getitem__)
    return LabelChoice((odd,), (usual,), column)


def _named(given: object, counts: Mapping[str, int], seen: str) -> tuple[str, ...]:
    keys = [label_key(value) for value in as_tuple(given)]
    keys = [key if key in counts else _SYNONYMS.get(key, key) for key in keys]
    for value, key in zip(as_tuple(given), keys, strict=True):
        if key not in counts:
            raise InputError(f"No row has the label {value!r}. The labels are {seen}.")
    return tuple(keys)


def _still_applies(earlier: LabelChoice, keys: set[str], column: str | None) -> bool:
    known = {*earlier.anomaly, *earlier.normal}
    if earlier.anomaly and earlier.normal:
        return keys <= known
    return bool(keys & known) or (column is not None and column == earlier.column)
