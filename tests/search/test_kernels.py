import naive
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from tables import SEEDS, searched

from sapwood.kernels.jit import random_states, to_bits, to_bools
from sapwood.search.binning import bin_edges, to_codes
from sapwood.search.drafts import SWAP, Drafts, Scratch, improve
from sapwood.search.evidence import GridRule, evidence
from sapwood.search.layout import NONE_OF, RANGE, UNUSED, Totals
from sapwood.search.objective import Objective
from sapwood.search.pairs import cut_gains
from sapwood.search.saplings import LARGEST_GROW_SET, grow_saplings
from sapwood.search.trees import vote

ROWS, SLOTS = 150, 3
WORDS = ["red", "green", "blue", "amber", "white"]


def numbers_grid(seed):
    random = np.random.default_rng(seed)
    values = random.choice([*range(6), np.nan], size=(ROWS, 3))
    odd = random.random(ROWS) < np.where((values[:, 0] > 2) & (values[:, 1] < 3), 0.8, 0.1)
    return searched(values, odd, numeric=["x0", "x1", "x2"]).grid, random


def words_grid(seed):
    random = np.random.default_rng(seed)
    lines = [
        " ".join(random.choice(WORDS, 2)) if random.random() < 0.9 else None for _ in range(ROWS)
    ]
    odd = np.array(["red" in (line or "") for line in lines]) ^ (random.random(ROWS) < 0.05)
    found = searched(
        pl.DataFrame({"line": lines, "x": random.integers(4, size=ROWS)}), odd, text="line"
    )
    grid = found.grid.select(np.flatnonzero([f.term == "column" for f in found.grid.features]))
    return grid, found.sample.table.cells["line"].to_list(), random


def saplings(grid, goal, anomalies, rivals, random):
    drafts = Drafts.blank(len(anomalies), SLOTS, grid.arrays[1])
    grow_sets = random.choice(rivals, (len(anomalies), LARGEST_GROW_SET))
    grow_saplings(
        *grid.arrays, goal.pricing, anomalies, grow_sets, random_states(random, 1)[0], drafts
    )
    return drafts


def improved(grid, random):
    cost, is_open = random.uniform(0.3, 1), random.random(ROWS) < 0.9
    objective = Objective(grid, 1.0)
    goal, scores = objective.goal(to_bits(is_open), cost), np.empty(4)
    drafts = saplings(grid, goal, np.flatnonzero(grid.odd)[:4], np.flatnonzero(~grid.odd), random)
    improve(*grid.arrays, goal, drafts, SLOTS, SWAP, Scratch.of(*grid.arrays), scores)
    gains = np.where(grid.odd, 1, -cost) * is_open
    return objective, gains, zip(map(GridRule, *drafts), scores, strict=True)


def within(passes):
    return np.logical_and.reduce([np.ones(ROWS, bool), *passes])


@given(SEEDS)
@example(550)  # a bound moves with no gain, and only then can another
def test_no_single_change_betters_an_improved_draft(seed):
    grid, random = numbers_grid(seed)
    objective, gains, drafts = improved(grid, random)
    prices, last = objective.pricing["price"], grid.arrays[0].last
    for rule, score in drafts:
        passes = [
            (low <= grid.codes[at]) & (grid.codes[at] <= high)
            for at, _, low, high, *_ in rule.used.values()
        ]
        assert np.array_equal(to_bools(rule.rows, ROWS), within(passes))
        paid = prices[rule.features]
        assert score == pytest.approx(gains[within(passes)].sum() - paid.sum())
        for dropped in range(len(passes) + (len(passes) < SLOTS)):
            rows = within(passes[:dropped] + passes[dropped + 1 :])
            added = list(map(naive.best_range_gain, grid.codes[:, rows], [gains[rows]] * 3, last))
            best = max(*(added - prices), gains[rows].sum())
            assert best - paid.sum() + paid[dropped : dropped + 1].sum() <= score + 1e-6


@given(SEEDS)
def test_a_list_holds_and_scores_as_its_words_say(seed):
    grid, lines, random = words_grid(seed)
    objective, gains, drafts = improved(grid, random)
    lists = 0
    for rule, score in drafts:
        matched = to_bools(rule.rows, ROWS)
        assert score == pytest.approx(gains[matched].sum() - objective.price_of(rule))
        for slot, (feature, form, *_) in rule.used.items():
            if form != RANGE:
                itemized = grid.lists[feature - len(grid.numbers)]
                condition = itemized.condition(rule.named[slot], negated=form == NONE_OF)
                expected = [naive.holds(condition, {"line": line}) for line in lines]
                assert to_bools(rule.passes[slot], ROWS).tolist() == expected
                lists += 1
    assert lists


@given(SEEDS)
def test_a_sapling_starts_with_the_bound_that_cuts_a_lone_rival_off(seed):
    grid, random = numbers_grid(seed)
    goal = Objective(grid, 1.0).goal(grid.everyone, 1.0)
    anomaly, rival = random.choice(ROWS, 2)
    (draft,) = saplings(grid, goal, np.array([anomaly]), [rival], random).conditions
    kept = [
        [low <= grid.codes[at, row] <= high for row in (anomaly, rival)]
        for at, _, low, high, *_ in draft.tolist()
        if at != UNUSED
    ]
    assert kept == [[True, False]] * int(any(grid.codes[:, anomaly] != grid.codes[:, rival]))


@given(SEEDS)
def test_sums_and_cut_gains_equal_plain_loops(seed):
    grid, random = numbers_grid(seed)
    sets, cost = random.random((3, ROWS)) < 0.5, random.random()
    bits, gains = np.array(list(map(to_bits, sets))), np.where(grid.odd, 1, -cost)
    assert np.array(grid.sums(bits)) == pytest.approx(sets @ np.array(grid.counts.tolist()))
    expected = [
        [max(0, naive.best_range_gain(codes[rows], gains[rows], codes.max())) for rows in sets]
        for codes in grid.codes
    ]
    goal = Objective(grid, 1.0).goal(grid.everyone, cost)
    assert np.maximum(cut_gains(grid.codes, goal, bits), sets @ gains) == pytest.approx(
        np.array(expected)
    )


@given(SEEDS)
def test_the_teacher_gives_a_known_value_the_share_of_anomalies_that_have_it(seed):
    random = np.random.default_rng(seed)
    known, odd = random.integers(6, size=60).astype(float), random.random(60) < 0.3
    unknown = random.choice(known, 20)
    votes = vote(np.r_[known, unknown][None], odd, 3, 40, random_states(random, 1)[0])
    assert votes == pytest.approx(naive.votes_of_a_tree(known, odd, unknown))


def test_the_teacher_is_unsure_in_step_with_the_way_across_a_gap():
    values = np.array([[0.0, 10.0, -5.0, 2.0, 5.0, 9.0, 15.0]])
    state = random_states(np.random.default_rng(0), 1)[0]
    votes = vote(values, np.array([False, True]), 2000, 1, state)
    assert votes == pytest.approx([0, 0.2, 0.5, 0.9, 1], abs=0.04)


@given(SEEDS)
def test_a_code_is_one_more_than_the_edges_below_the_value(seed):
    random = np.random.default_rng(seed)
    values = random.choice([*random.normal(size=300), np.nan, np.inf, -np.inf], size=(2, 400))
    edges = bin_edges(values, random.random(400) < 0.3)
    below = (edges[:, :, None] < values[:, None]).sum(axis=1)
    assert np.array_equal(to_codes(values, edges), np.where(np.isnan(values), 0, below + 1))


def test_bins_resolve_the_tail_where_the_anomalies_are():
    values = np.random.default_rng(0).standard_normal((1, 100_000))
    assert values[values <= 3.2].max() in bin_edges(values, values[0] > 3.2)


def cell(odd, normal, units=None, sampled=None):
    return Totals(odd, units or odd, normal, sampled or normal, odd, normal)


def test_evidence_is_half_the_g_statistic():
    table = np.array([[30, 70], [20, 880]])
    expected = table.sum(axis=1)[:, None] * table.sum(axis=0) / table.sum()
    half_g = np.sum(table * np.log(table / expected))
    assert evidence(cell(30, 70), cell(20, 880), 0.0) == pytest.approx(half_g)
    assert evidence(cell(20, 880), cell(30, 70), 0.0) == 0


def test_duplicates_and_weights_add_no_evidence():
    plain = evidence(cell(30, 70), cell(20, 880), 1.0)
    assert evidence(cell(150, 350, 30), cell(100, 4400, 20), 1.0) == pytest.approx(plain)
    assert evidence(cell(30, 700, sampled=70), cell(20, 8800, sampled=880), 1.0) == pytest.approx(
        plain
    )
