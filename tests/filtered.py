"""Filtered counts on the conformance suite's tables."""

from dataclasses import replace

import awkward

from sapwood import Condition, Rule
from sapwood.rules.condition import on_window, window_of


def windows():
    """Counts of each kind meet a spread of the suite's conditions, and of its keys and clocks."""
    counts = [window for window in awkward.windows() if window.statistic.is_count]
    conditions = list(awkward.conditions())
    for at, window in enumerate(counts):
        first = at * len(conditions) // len(counts)
        yield replace(window, where=(conditions[first], Condition("at", "not in", [at])))


def count(where, limit, *arguments, **options):
    """As `awkward.count`, of the rows that pass these conditions."""
    whole = awkward.count(limit, *arguments, **options)
    return on_window(replace(window_of(whole), where=tuple(where)), whole.op, limit)


def counting_rules(**options):
    """A filtered count alone, and beside its filter, another event, a test and other counts."""
    on, off = (Condition("select", "in", value) for value in (True, False))
    plain, rows = Condition("real", ">", 0), count([on], 2, window="3d", **options)
    values = count([on, plain], 2, "whole", window="7d", **options)
    keyless = count([on], 15, per=None, **options)
    chains = [
        [rows, off],
        [rows, plain],
        [rows, values],
        [values, awkward.count(2, **options), off],
    ]
    return list(map(Rule, [[rows], [values], [keyless], [on, rows], [on, plain, rows], *chains]))
