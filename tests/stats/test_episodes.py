from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from sapwood.base.table import Column, Table
from sapwood.stats.duplicates import find_duplicates
from sapwood.stats.episodes import Events, find_episodes

NUMBER = Column("number")


def as_table(**columns):
    cells = {name: pl.Series(values) for name, values in columns.items()}
    return Table(cells, dict.fromkeys(cells, NUMBER), len(next(iter(cells.values()))))


def episodes(flags, time=None, **keys):
    """Each anomaly's episode, numbered from 0, and the key."""
    seconds = np.zeros(len(flags)) if time is None else time.astype(float)
    odd, every = (
        Events(seconds[rows], {name: pl.Series(values[rows]) for name, values in keys.items()})
        for rows in (flags, slice(None))
    )
    ids, key = find_episodes(odd, every, np.ones(len(flags)))
    return SimpleNamespace(ids=ids, key=key, total=len(set(ids)))


def within(times, *spans):
    return np.any([(times >= start) & (times < end) for start, end in spans], axis=0)


def traffic(seed=0, rows=20_000):
    """Clients that each make a few requests in a row, more often by day."""
    random = np.random.default_rng(seed)
    visits = random.beta(3, 3, rows // 5) * 86_400
    times = visits.repeat(5) + random.random(rows) * 10
    return times, random.integers(500, size=rows // 5).repeat(5), random


def test_solid_runs_of_readings_are_separate_episodes():
    steps = np.arange(3000)
    found = episodes(within(steps, (500, 515), (519, 530), (2000, 2040)), time=steps * 300)
    assert (np.bincount(found.ids).tolist(), found.key) == ([15, 11, 40], None)


def test_a_patchy_run_is_one_episode():
    steps = np.arange(5000)
    flags = within(steps, (1000, 1200), (4000, 4200)) & (
        np.random.default_rng(0).random(5000) < 0.3
    )
    assert episodes(flags, time=steps).total == 2


@pytest.mark.parametrize("rate", [0.001, 0.02, 0.3, 0.95])
@pytest.mark.parametrize("tick", [1e-3, 3600])
def test_random_labels_make_no_episodes_whatever_the_rhythm_or_the_clock(rate, tick):
    for seed in range(3):
        times, clients, random = traffic(seed, 10_000)
        flags = random.random(len(times)) < rate
        assert episodes(flags, time=times // tick * tick, client=clients).total == flags.sum()


def test_attacks_that_overlap_go_by_their_attacker():
    times, clients, random = traffic()
    starts = random.uniform(20_000, 60_000, 30)
    times = np.r_[times, starts.repeat(20) + random.random(600) * 2_000]
    clients = np.r_[clients, np.arange(1000, 1030).repeat(20)]
    found = episodes(clients >= 1000, time=times, client=clients)
    assert (found.key, found.total) == ("client", 30)
    assert np.array_equal(found.ids, found.ids[::20].repeat(20))


def test_an_outage_of_every_client_goes_by_none():
    times, clients, _ = traffic()
    found = episodes(within(times, (30_000, 30_600), (50_000, 50_600)), time=times, client=clients)
    assert (found.key, found.total) == (None, 2)


def test_with_no_clock_an_episode_is_an_entity():
    hosts = np.random.default_rng(0).integers(150, size=5000)
    found = episodes(hosts < 8, host=hosts)
    assert (found.key, found.ids.tolist()) == ("host", hosts[hosts < 8].tolist())


def test_a_row_with_no_time_is_an_episode_by_itself():
    steps = np.arange(1000.0)
    flags = within(steps, (500, 520), (900, 902))
    steps[900:902] = np.nan
    assert np.bincount(episodes(flags, time=steps).ids).tolist() == [20, 1, 1]


@pytest.mark.parametrize(("jitter", "fresh"), [(0, 0), (0, 2), (0.03, 0), (0.03, 1)])
def test_duplicates_are_found_whole(jitter, fresh):
    random = np.random.default_rng(0)
    source = random.permutation(np.arange(300).repeat(6))
    values = random.normal(size=(6, 300))[:, source] + random.normal(0, jitter, (6, 1800))
    values = np.vstack([values, random.normal(size=(fresh, 1800))])
    flags = source < 40
    found = find_duplicates(as_table(**{f"c{at}": row for at, row in enumerate(values)}), flags)
    assert found.columns == [f"c{at}" for at in range(6)]
    assert len(set(found.ids)) == len(set(zip(found.ids, source[flags], strict=True))) == 40


def test_tight_kinds_and_correlated_columns_are_no_duplicates():
    random = np.random.default_rng(0)
    kinds = random.normal(size=(5, 4))[:, random.integers(4, size=400)]
    along_a_line = np.outer(np.ones(5), random.normal(size=400))
    for values in (kinds, along_a_line):
        noisy = values + random.normal(0, 0.05, values.shape)
        table = as_table(**{f"c{at}": row for at, row in enumerate(noisy)})
        assert find_duplicates(table, np.arange(400) < 300) is None
