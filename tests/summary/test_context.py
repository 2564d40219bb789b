from datetime import timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood.rules.statistics import Statistic

START, DAY = 1_700_006_400, 86_400


def logins(seed=0, bursts=12, size=30, rows=4_000):
    """In a burst an ordinary client makes ordinary requests, but half a minute's worth."""
    random, odd = np.random.default_rng(seed), bursts * size
    in_bursts = random.integers(DAY - 30, size=bursts).repeat(size) + random.integers(30, size=odd)
    clients = np.r_[random.integers(200, size=rows), random.choice(200, bursts, False).repeat(size)]
    seconds = START + seed * DAY + np.r_[random.integers(DAY, size=rows), in_bursts]
    columns = {
        "time": pl.from_epoch(pl.Series(seconds)),
        "src_ip": [f"10.{client}.0.1" for client in clients],
        "page": random.choice(["home", "login", "search", "cart"], rows + odd),
        "bytes": random.lognormal(6, 1, rows + odd).round(),
        "label": np.arange(rows + odd) >= rows,
    }
    return pl.DataFrame(columns).sort("time", maintain_order=True)


def terms(rules):
    return [condition.term for rule in rules for condition in rule.conditions]


def uses_context(rules):
    return not set(Statistic).isdisjoint(terms(rules))


def conditions(rules):
    return [condition for rule in rules for condition in rule.conditions]


def f1(rules, rows, **options):
    matched, truth = np.asarray(rules.predict(rows, **options)) == 1, rows["label"].to_numpy()
    return 2 * (matched & truth).sum() / (matched.sum() + truth.sum())


@pytest.fixture(scope="module")
def burst_rules():
    return sapwood.summarize(logins(), "label")


def test_bursts_get_one_count_and_no_list_of_addresses(burst_rules):
    (condition,) = conditions(burst_rules)
    assert (condition.term, condition.per, condition.op) == ("count", "src_ip", ">=")
    assert condition.window <= timedelta(minutes=10)
    assert f1(burst_rules, logins(1), history=logins()) > 0.95


def test_the_order_of_rows_and_columns_has_no_say(burst_rules):
    shuffled = logins().sample(fraction=1, shuffle=True, seed=0)
    assert list(sapwood.summarize(shuffled.select(shuffled.columns[::-1]), "label")) == list(
        burst_rules
    )


def test_duckdb_finds_the_same_rule(burst_rules):
    rules = sapwood.summarize(duckdb.from_arrow(logins().to_arrow()), "label")
    assert list(rules) == list(burst_rules)
    assert rules[0].stats == burst_rules[0].stats


def test_a_large_table_is_screened_on_whole_entities():
    rules = sapwood.summarize(logins(rows=45_000), "label")
    assert [(c.term, c.per) for c in conditions(rules)] == [("count", "src_ip")]


def test_context_can_be_turned_off():
    assert not uses_context(sapwood.summarize(logins(), "label", context=False))
    assert not uses_context(sapwood.summarize(logins().with_columns(n=1), "label", weight="n"))


def test_a_key_without_a_clock_gets_a_note():
    rules = sapwood.summarize(
        logins().drop("time").sample(fraction=1, shuffle=True, seed=0), "label", per="src_ip"
    )
    assert any("Name one with time=" in note for note in rules.notes)


def test_an_amount_is_judged_against_its_customer():
    random, rows = np.random.default_rng(0), 6_000
    customers, odd = random.integers(40, size=rows), random.random(rows) < 0.02
    amounts = random.lognormal(3, 1.2, 40)[customers] * random.uniform(0.7, 1.3, rows)
    frame = pl.DataFrame(
        {
            "time": pl.from_epoch(pl.Series(START + 600 * np.arange(rows))),
            "customer_id": customers,
            "amount": (amounts * np.where(odd, 4, 1)).round(2),
            "label": odd,
        }
    )
    first = sapwood.summarize(frame, "label")[0]
    assert str(first).startswith("over_usual(amount per customer_id) >")
    assert first.stats.precision == 1


def test_plain_rules_that_fit_stay():
    frame = logins().with_columns(page=pl.when("label").then(pl.lit("admin")).otherwise("page"))
    assert list(map(str, sapwood.summarize(frame, "label"))) == ["page = admin"]


def test_one_long_episode_is_no_evidence_for_a_count():
    assert not uses_context(sapwood.summarize(logins(bursts=1, size=600), "label"))


@pytest.mark.parametrize("seed", range(3))
def test_random_labels_give_no_rules(seed):
    frame = logins(seed).with_columns(pl.col("label").shuffle(seed))
    assert not len(sapwood.summarize(frame, "label"))


@pytest.mark.parametrize("seed", range(3))
def test_labels_shifted_in_time_give_no_context(seed):
    frame = logins(seed)
    frame = frame.with_columns(label=np.roll(frame["label"].to_numpy(), 1_000))
    assert not uses_context(sapwood.summarize(frame, "label"))


@pytest.mark.parametrize(("target", "window"), [("splunk", "fixed"), ("sigma", "src_ip, 1")])
def test_a_target_gets_the_windows_that_it_has(target, window):
    (condition,) = conditions(sapwood.summarize(logins(), "label", target=target))
    assert window in str(condition)


def test_rules_with_windows_can_be_reworked(burst_rules):
    later = logins(1)
    loose = sapwood.RuleSet(
        [
            sapwood.Rule(
                [
                    sapwood.Condition(
                        [], ">=", 15, term="count", per="src_ip", window="1m", time="time"
                    )
                ]
            )
        ]
    )
    refined = loose.refine(later, "label")
    assert terms(refined) == ["count"]
    assert refined[0].stats.anomalies > 340
    assert list(burst_rules.select(later, "label")) == list(burst_rules)
    assert list(burst_rules.with_alternatives(later, "label")) == list(burst_rules)


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_unix_times_in_any_unit_give_the_same_rules(unit):
    rows = logins()
    rules = sapwood.summarize(rows.with_columns(pl.col("time").dt.epoch(unit)), "label")
    assert uses_context(rules)
    assert list(map(str, rules)) == list(map(str, sapwood.summarize(rows, "label")))


def stores():
    """Half of 24 stores, large and small, sell a third as much on three days."""
    random, days = np.random.default_rng(0), 200
    sizes = np.geomspace(500, 50_000, 24)[random.permutation(24), None]
    outage = np.zeros((24, days), bool)
    for store in range(12):
        outage[store, 30 + 13 * store :][:3] = True
    revenue = sizes * random.lognormal(0, 0.08, outage.shape) * np.where(outage, 0.35, 1)
    columns = {
        "day": pl.from_epoch(pl.Series(np.tile(START + DAY * np.arange(days), 24))),
        "store": [f"s{store}" for store in np.arange(24).repeat(days)],
        "revenue": revenue.ravel().round(),
        "area": sizes.repeat(days).round() % 977,
        "outage": outage.ravel(),
    }
    return pl.DataFrame(columns)


def test_rules_that_only_fence_in_the_episodes_seen_give_way():
    rules = sapwood.summarize(stores(), "outage")
    assert terms(rules) == ["over_usual"]
    assert rules.held_out.recall == 1


def test_the_built_in_detector_sees_a_steady_reading_fall():
    rows = stores()
    flagged = sapwood.explain(rows, ignore="outage", top=36).flagged
    assert rows["outage"].to_numpy()[flagged].mean() > 0.9


def test_a_term_over_a_rules_own_column_is_no_alternative_to_it():
    rows = logins(bursts=20)
    large = (rows["bytes"] > 3_000) & ~rows["label"]
    rows = rows.with_columns(label=pl.col("label") | large)
    rules = sapwood.summarize(rows, "label")
    (on_size,) = [rule for rule in rules if terms([rule]) == ["column"]]
    assert uses_context(rules)
    assert "bytes" in str(on_size)
    assert not any("bytes" in str(other) for other in on_size.alternatives)
