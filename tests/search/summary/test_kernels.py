import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import SEEDS

from sapwood.search.kernels.jit import random_states, to_bits, to_bools
from sapwood.search.summary.bounds import Gains, binomial_tail
from sapwood.search.summary.cover import GridRule
from sapwood.search.summary.drafts import blank_drafts, grow_saplings, improve, rescore
from sapwood.search.summary.grid import Grid, bin_edges
from sapwood.search.summary.pairs import best_cuts
from sapwood.search.summary.trees import TreeRows, vote

BINS, FEATURES, ROWS, PRICE = 6, 3, 150, 0.7


def random_grid(seed):
    random = np.random.default_rng(seed)
    codes = random.integers(BINS + 1, size=(FEATURES, ROWS)).astype(np.uint16)
    odd = random.random(ROWS) < np.where((codes[0] > 3) & (codes[1] < 4), 0.8, 0.1)
    starts, ones = np.arange(FEATURES + 1) * (BINS + 1), np.ones(FEATURES, dtype=np.int64)
    return Grid(codes, codes.T.copy(), starts, 0 * ones, ones, odd, np.ones(ROWS)), random


def picks_of(drafts, grid):
    picks = [GridRule(*draft, None) for draft in zip(*drafts, strict=True)]
    return [(pick, [pick.passes(slot, grid) for slot in pick.slots]) for pick in picks]


def within(passes):
    return np.logical_and.reduce([np.ones(ROWS, bool), *passes])


@given(SEEDS)
def test_no_single_change_betters_an_improved_draft(seed):
    grid, random = random_grid(seed)
    gains, is_open = np.where(grid.odd, 1, -random.random()), random.random(ROWS) < 0.9
    stakes = Gains(gains, to_bits(is_open), np.full(FEATURES, PRICE), 0.2, 3)
    drafts, state = blank_drafts(grid, 4, 3), random_states(random, 1)[0]
    grow_saplings(grid, np.flatnonzero(grid.odd), np.flatnonzero(~grid.odd), 3, state, drafts)
    scores, covers = improve(grid, stakes, drafts, True)
    for (_, passes), score, cover in zip(picks_of(drafts, grid), scores, covers, strict=True):
        assert np.array_equal(to_bools(cover, ROWS), within(passes))
        assert score == pytest.approx(gains[within(passes) & is_open].sum() - PRICE * len(passes))
        kept_bounds = [passes[:at] + passes[at + 1 :] for at in range(len(passes))]
        for kept in kept_bounds + [passes] * (len(passes) < 3):
            rows = within(kept) & is_open
            best = max(naive.best_range_gain(c[rows], gains[rows], BINS) for c in grid.by_feature)
            assert max(best - PRICE, gains[rows].sum()) - PRICE * len(kept) <= score + 1e-6


@given(SEEDS)
def test_shelved_drafts_score_as_a_recount_at_new_stakes_would(seed):
    grid, random = random_grid(seed)
    drafts, state = blank_drafts(grid, 4, 3), random_states(random, 1)[0]
    grow_saplings(grid, np.flatnonzero(grid.odd), np.flatnonzero(~grid.odd), 3, state, drafts)
    gains, is_open = random.normal(size=ROWS), random.random(ROWS) < 0.7
    stakes = Gains(gains, to_bits(is_open), np.full(FEATURES, PRICE), 0.2, 3)
    bounds = [passes for _, passes in picks_of(drafts, grid)]
    covers = np.array([to_bits(within(passes)) for passes in bounds])
    expected = [gains[within(passes) & is_open].sum() - PRICE * len(passes) for passes in bounds]
    assert rescore(stakes, drafts.bounds, covers) == pytest.approx(expected)


@given(SEEDS)
def test_the_jury_gives_a_known_value_the_share_of_anomalies_that_have_it(seed):
    random = np.random.default_rng(seed)
    known, odd = random.integers(6, size=60).astype(float), random.random(60) < 0.3
    unknown = random.choice(known, 20)
    data = TreeRows(np.r_[known, unknown][None], odd)
    votes = vote(data, 3, 40, random_states(random, 1)[0])
    assert votes == pytest.approx(naive.votes_of_a_tree(known, odd, unknown))


def test_the_jury_is_unsure_in_step_with_the_way_across_a_gap():
    values = np.array([[0.0, 10.0, -5.0, 2.0, 5.0, 9.0, 15.0]])
    state = random_states(np.random.default_rng(0), 1)[0]
    votes = vote(TreeRows(values, np.array([False, True])), 2000, 1, state)
    assert votes == pytest.approx([0, 0.2, 0.5, 0.9, 1], abs=0.04)


@given(SEEDS)
def test_a_sapling_on_the_grid_starts_with_the_bound_that_cuts_a_lone_rival_off(seed):
    grid, random = random_grid(seed)
    anomaly, rival = np.array([[0], [1]])
    drafts = blank_drafts(grid, 3, 3)
    grow_saplings(grid, anomaly, rival, 3, random_states(random, 1)[0], drafts)
    differs = (grid.by_row[0] != grid.by_row[1]).any()
    for _, passes in picks_of(drafts, grid):
        assert [rows[:2].tolist() for rows in passes] == [[True, False]] * int(differs)


@given(SEEDS)
def test_best_cuts_equal_trying_every_threshold(seed):
    random = np.random.default_rng(seed)
    terms = random.choice([*range(8), np.nan, np.inf], size=(3, 40))
    gains = random.normal(size=(2, 40))
    expected = [[naive.best_cut(values, context) for context in gains] for values in terms]
    assert best_cuts(terms, np.argsort(terms, axis=1), gains) == pytest.approx(np.array(expected))


@given(st.integers(1, 60), st.integers(0, 60), st.floats(0.01, 0.9))
def test_the_binomial_bound_is_above_the_tail_and_close_where_it_matters(hits, misses, rate):
    exact = naive.binomial_tail(hits, hits + misses, rate)
    bound = binomial_tail(float(hits), float(hits + misses), rate)
    assert bound >= exact * (1 - 1e-9)
    assert exact > 0.05 or bound <= 1.5 * exact


def test_bins_resolve_the_tail_where_the_anomalies_are():
    values = np.random.default_rng(0).standard_normal(100_000)
    edges = bin_edges(values, values > 3.2)
    assert len(edges) <= 255
    assert edges[-1] == values.max()
    assert values[values <= 3.2].max() in edges
