"""`where=` and `start=`, and the figures that a measured set shows."""

import pickle

import duckdb
import numpy as np
import polars as pl
import pytest

import sapwood
from sapwood import InputError, Rule, RuleSet

DNS = "service = dns"


def summary(flows, **options):
    return sapwood.summarize(flows, "alert", ignore=["kind", "flow_id"], **options)


def test_every_rule_begins_with_where_and_is_counted_on_all_the_rows(flows):
    result = sapwood.explain(flows, "alert", ignore="kind", where=DNS)
    rules = result.rules
    assert [str(rule).split(" >=")[0] for rule in rules] == [
        f"{DNS} and bytes_out",
        f"{DNS} and ports_tried",
    ]
    assert rules.to_frame().equals(rules.measure(flows, "alert").to_frame())
    assert rules[0].stats.total_rows == 4_000
    assert rules.held_out.recall == pytest.approx(39 / 140, abs=0.04)
    among = flows.filter(service="dns")
    assert (
        f"{among.height:,} rows where {DNS}, which hold {among['alert'].sum()} of the 140"
        in repr(result)
    )
    assert np.array_equal(result.flagged, flows["alert"] == 1)


def test_where_may_be_all_that_there_is_to_say(flows):
    assert summary(flows, where="ports_tried >= 12") == RuleSet(["ports_tried >= 12"])


def test_a_window_counts_rows_outside_where():
    random = np.random.default_rng(0)
    starts, users = np.arange(60) * 3_000, random.integers(40, size=60)
    burst = {"t": (starts[:, None] + np.arange(7)).ravel(), "user": users.repeat(7)}
    burst |= {"event": (["fail"] * 6 + ["login"]) * 60, "odd": ([False] * 6 + [True]) * 60}
    usual = {"t": random.integers(180_000, size=3_000), "user": random.integers(40, size=3_000)}
    usual |= {"event": random.choice(["login", "fail"], 3_000), "odd": [False] * 3_000}
    rows = pl.concat([pl.DataFrame(burst), pl.DataFrame(usual)]).sort("t")
    rows = rows.with_columns(
        pl.from_epoch(pl.col("t") + 1_700_000_000), user=pl.format("u{}", "user")
    )
    (rule,) = sapwood.summarize(rows, "odd", where="event = login")
    assert str(rule).startswith("event = login and ")
    assert rule.stats.recall > 0.95 < rule.stats.precision
    assert rule.matches(rows, history=[]).sum() == rule.stats.matched


def test_a_start_is_refined_and_added_to(flows):
    start = ["ports_tried > 30", "service = dns and bytes_out > 100"]
    rules = summary(flows, start=start)
    assert rules.to_frame()["recall_so_far"][-1] > 0.95
    assert rules.to_frame()["precision_so_far"][-1] > 0.98
    assert rules.held_out.recall > 0.85


def test_a_start_chooses_among_rules_that_fit_equally(flows):
    twins = flows.with_columns(attempts=pl.col("ports_tried") * 3)
    for name in ("attempts", "ports_tried"):
        assert summary(twins, start=f"{name} > 40")[0].columns == (name,)


def test_a_rule_that_the_search_cannot_refine_is_kept_and_a_bad_one_is_named(flows):
    kept = ["ports_tried >= 12 and service not starts with x", "duration > 1e9"]
    rules = summary(flows, start=[*kept, "duration < 0.5"], max_rules=4)
    assert list(rules[:2]) == list(RuleSet(kept))
    assert len(rules) == len(rules.held_out.times_found) == 4
    assert rules.held_out.recall == pytest.approx(rules.to_frame()["recall_so_far"][-1], abs=0.06)
    assert sum(note.startswith("Kept as it was given") for note in rules.notes) == 2
    assert "dropped: duration > 60" in summary(flows, start="duration > 60", max_rules=1).notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"where": "service = gopher"}, "matches no row"),
        ({"where": "alert = 0"}, "matches no anomaly"),
        ({"where": "servise = dns"}, "where: There is no column 'servise'"),
        ({"where": 3}, "takes a rule or its text"),
        ({"start": "hour(time) < 3", "target": "splunk"}, "cannot express hour"),
    ],
)
def test_bad_steering_is_refused(flows, options, cause):
    with pytest.raises(InputError, match=cause):
        summary(flows, **options)


def test_the_command_starts_from_a_file_and_does_not_overwrite_it(command, flows_path, saved):
    path = saved("failed_logins > 6\n", "rules.txt")
    flags = ("explain", flows_path, "--label", "alert", "--ignore", "kind", "--start", path)
    assert (
        "service != dns and failed_logins >= " in command(*flags, "--where", "service != dns").out
    )
    assert "is the input" in command(*flags, "--out", path.parent).err


def steer(data):
    options = {"where": "service != ssh", "start": ["ports_tried > 30"]}
    rules = sapwood.summarize(data, scores="risk", top=140, ignore="flow_id", **options)
    assert rules.held_out.precision > 0.9
    return rules


@pytest.fixture(scope="module")
def scored(flows):
    noise = np.random.default_rng(0).random(flows.height) / 2
    return flows.with_columns(risk=pl.col("alert") + noise).drop("alert", "kind")


def check_figures(rules, scored):
    frame, risk = rules.to_frame(), scored["risk"].to_numpy()
    for at, row in enumerate(frame.iter_rows(named=True)):
        own, so_far = Rule(row["rule"]).matches(scored), rules[: at + 1].predict(scored)
        assert row["rule"].startswith("service != ssh and ")
        assert row["matched"] == own.sum()
        assert row["recall_so_far"] == pytest.approx(so_far[risk >= 1].mean())
        assert row["precision_so_far"] == pytest.approx((risk[so_far] >= 1).mean())
        assert row["mean_score"] == pytest.approx(risk[own].mean())
        assert row["mean_score_of_others"] == pytest.approx(risk[~own].mean())
    assert rules[0].plot().get_title("left").startswith("service != ssh")


def test_in_memory_and_in_duckdb(scored):
    check_figures(steer(scored), scored)
    check_figures(steer(duckdb.from_arrow(scored.to_arrow())), scored)


def test_in_spark(scored, spark):
    frame = spark.createDataFrame(scored.drop("time").to_arrow())
    check_figures(rules := steer(frame), scored)
    marked = RuleSet(map(str, rules)).apply(frame)
    assert marked.where("rule IS NOT NULL").count() == rules.predict(scored).sum()


def test_scores_given_as_an_array_are_shown_and_saved(scored, tmp_path):
    result = sapwood.explain(scored.drop("risk"), scores=scored["risk"].to_numpy(), top=140)
    result.rules.save(tmp_path / "rules.json")
    result.to_html(tmp_path / "report.html")
    assert sapwood.load(tmp_path / "rules.json").to_frame().equals(result.rules.to_frame())
    assert " vs 0.2" in repr(result.rules)
    assert "\nvs 0.2" in (tmp_path / "report.html").read_text("utf-8")


def test_a_typed_set_prints_the_table_of_a_found_one(explained, flows):
    found = repr(explained.rules).splitlines()
    typed = repr(RuleSet(map(str, explained.rules)).measure(flows, "alert")).splitlines()
    assert typed[0] == found[0]
    assert typed[0].endswith("4 rules catch 96% of them, and 100% of their matches are right.")
    rows = [[line for line in lines if line[:1].isdigit()][1:] for lines in (typed, found)]
    assert rows[0] == rows[1]


def test_a_set_in_a_new_order_is_counted_again(explained):
    assert explained.rules[::-1].to_frame()["new"].to_list() == [20, 30, 36, 48]
    alone = pickle.loads(pickle.dumps(explained.rules))
    assert alone[:2].to_frame()["recall_so_far"].to_list() == [48 / 140, 84 / 140]
    assert alone[::-1].to_frame()["recall_so_far"].null_count() == 4


def test_a_rule_is_drawn_on_the_rows_that_it_came_from(explained, flows):
    measured = RuleSet(["Duration > 5"]).measure(flows, "alert")
    for rule in (explained.rules[2], explained.reasons[1].rule, measured[0]):
        assert "normal rows" in rule.plot().get_legend_handles_labels()[1]
    assert Rule("Duration > 5").plot(flows, "alert").get_title("left") == "duration > 5"
    with pytest.raises(InputError, match="give the data"):
        pickle.loads(pickle.dumps(explained.rules[0])).plot()
