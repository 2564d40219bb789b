"""Rules over earlier rows, on batches of new rows."""

from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import Condition, DataWarning, InputError, Rule, RuleSet

pytestmark = pytest.mark.filterwarnings("error::sapwood.DataWarning")

WHO = {"per": "user", "time": "time"}
RULES = RuleSet(
    Rule([condition])
    for condition in [
        Condition([], ">=", 6, term="count", window="2h", **WHO),
        Condition("port", ">=", 5, term="distinct", window="3h", **WHO),
        Condition("amount", ">", 5, term="over_usual", **WHO),
        Condition("port", "in", True, term="first_seen", window="20h", **WHO),
        Condition([], "<", 30, term="since_previous", **WHO),
    ]
)


@pytest.fixture(scope="module")
def events():
    random = np.random.default_rng(0)
    minutes = np.sort(random.integers(3 * 24 * 60, size=600))
    return pl.DataFrame(
        {
            "time": [datetime(2025, 3, 3) + timedelta(minutes=int(m)) for m in minutes],
            "user": random.choice(list("abcdefgh"), 600),
            "port": random.geometric(0.3, 600),
            "amount": random.lognormal(size=600).round(2),
        }
    )


@pytest.fixture(scope="module")
def marks(events):
    marked = RULES.apply(events, history=[])["rules"]
    assert set(" ".join(marked.drop_nulls()).split()) == set("12345")
    return marked.to_list()


def relation(frame):
    return duckdb.connect().from_arrow(frame.to_arrow())


@pytest.mark.parametrize("rows_in", [pl.DataFrame, relation])
@pytest.mark.parametrize("history_in", [pl.DataFrame, relation])
def test_days_with_history_give_the_rows_of_one_batch(events, marks, rows_in, history_in):
    days, found = events.with_columns(day=pl.col("time").dt.day()).partition_by("day"), []
    for at, day in enumerate(days):
        history = history_in(pl.concat(days[:at])) if at else []
        found += pl.DataFrame(RULES.apply(rows_in(day), history=history))["rules"].to_list()
    assert found == marks


def test_history_is_not_judged(events, marks, tmp_path):
    events[:400].write_csv(history := tmp_path / "before.csv")
    new, odd = events[400:], np.arange(200) % 2
    stats = RULES.measure(new, odd, history=history)[0].stats
    assert (stats.total_rows, stats.matched) == (200, sum("1" in (m or "") for m in marks[400:]))
    assert RULES.monitor(new, history=history).to_dict()["rows"] == 200


def test_a_warning_says_how_much_history_is_needed(events):
    with pytest.warns(DataWarning, match="look back 20h and 50 rows for each user.*history="):
        RULES.predict(events)
    with pytest.warns(DataWarning, match="look back 20h, which is further than the history"):
        RULES.predict(events[400:], history=events[360:400])


def test_bad_history_is_named(events):
    with pytest.raises(InputError, match="In the history: There is no column 'user'"):
        RULES.predict(events[400:], history=events[:400].drop("user"))
    with pytest.raises(InputError, match="count twice"):
        RULES.predict(events, history=events)


def test_the_rules_survive_a_file_that_holds_no_history(events, marks, tmp_path):
    RULES.measure(events, np.arange(600) % 2, history=[]).save(path := tmp_path / "rules.json")
    assert sapwood.load(path).apply(events, history=[])["rules"].to_list() == marks
    assert '"a"' not in path.read_text()


def test_an_explainer_judges_a_row_beside_its_history(events):
    start = datetime(2025, 3, 6, 12)
    burst = events[:40].with_columns(
        user=pl.lit("a"), time=pl.Series([start + timedelta(seconds=5 * n) for n in range(40)])
    )
    explainer = sapwood.Explainer(events)
    (reason,) = explainer.why(burst[-1], history=pl.concat([events, burst[:-1]]))
    assert [condition.per for condition in reason.rule.conditions] == ["user"]
    assert reason.strong
