"""Cases in a log with no labels."""

import json

import numpy as np
import polars as pl
import pytest

import sapwood
from benchmarks import detector

START = np.datetime64("2025-01-06", "ms")
DAY = 86_400


def table(seconds, **columns):
    return pl.DataFrame({"time": START + np.asarray(seconds, int).astype("m8[s]"), **columns})


def quiet_logins(rows=4_000):
    """Ten days of 200 users, each with an address and a country."""
    random = np.random.default_rng(0)
    users = random.integers(200, size=rows)
    return table(
        random.integers(10 * DAY, size=rows),
        source=[f"10.0.0.{n}" for n in users],
        user=[f"u{n}" for n in users],
        country=np.array(["de", "fr", "se", "br"])[users % 4],
        outcome=np.where(random.random(rows) < 0.1, "nein", "ja"),
    )


def attacked_logins():
    """Rows 0 to 29 guess from one address, and 30 to 59 at one user. Row 60 is a takeover."""
    sprayed, seconds = np.arange(30), 5 * np.arange(30)
    countries = np.array(["de", "fr", "se", "br"])[sprayed % 4]
    users, sources = [f"u{n}" for n in sprayed], [f"192.0.2.{n}" for n in sprayed]
    attacks = [
        table(
            2 * DAY + seconds, source="203.0.113.5", user=users, country=countries, outcome="nein"
        ),
        table(4 * DAY + seconds, source=sources, user="u100", country="de", outcome="nein"),
        table([7 * DAY], source="198.51.100.9", user="u104", country="br", outcome="ja"),
    ]
    return pl.concat([*attacks, quiet_logins(12_000)])


@pytest.fixture(scope="module")
def attacked():
    return sapwood.explain(attacked_logins())


def test_whole_cases_and_a_lone_row_are_flagged_and_each_is_one_incident(attacked):
    assert attacked.flagged[:61].all()
    assert attacked.flagged.sum() <= 63  # the attacked user may log in meanwhile
    told = [(incident.entity, incident.strong) for incident in attacked.incidents]
    assert told == [("203.0.113.5", True), ("u100", True), ("198.51.100.9", True)]
    first, times = attacked.incidents[0], attacked_logins()["time"]
    assert (first.rows, first.start, first.end) == (list(range(30)), times[0], times[29])


def test_the_cases_lead_the_output_with_who_when_and_what(attacked):
    text = " ".join(repr(attacked).split())
    spray = "source 203.0.113.5, 2025-01-08 00:00 to 00:02:25 (2 minutes), 30 anomalies"
    assert text.index(f"{spray} 30 rows with outcome nein; others have at most") < text.index(
        "rule"
    )
    assert "country is br; most rows with user u104 have de" in text


def test_what_others_have_is_true_of_the_unflagged_cases(attacked):
    rows = attacked_logins().filter(~attacked.flagged).sort("source", "time")
    is_new = (pl.col("time").diff().dt.total_seconds() > 1_800).over("source").fill_null(True)
    each = rows.group_by(case=is_new.cum_sum()).agg((pl.col("outcome") == "nein").sum())
    unusual = attacked.to_dict()["incidents"][0]["unusual"]
    assert unusual.startswith(
        f"30 rows with outcome nein; others have at most {each['outcome'].max()}"
    )


def test_each_reason_holds_for_its_row_and_says_why_it_was_flagged(attacked):
    frame = attacked_logins()
    for row, why in ((0, "30 rows with outcome nein"), (60, "country is br; most rows with user")):
        reason = attacked.reasons[row]
        assert why in reason.evidence
        matches = reason.rule.matches(frame)
        assert (matches[row], (matches & ~attacked.flagged).sum()) == (True, reason.normal_matched)
    assert set(attacked.reasons[60].rule.columns) == {"country", "user"}


def test_neither_names_nor_the_order_of_rows_have_a_say(attacked):
    frame = attacked_logins().reverse()
    renamed = frame.rename({name: f"c{at}" for at, name in enumerate(frame.columns[::-1])})
    assert np.array_equal(sapwood.explain(renamed).flagged[::-1], attacked.flagged)


def test_a_folder_gives_the_same_cases(attacked, tmp_path):
    attacked_logins().write_parquet(tmp_path / "rows.parquet")
    there = sapwood.explain(tmp_path)
    assert np.array_equal(there.flagged, attacked.flagged)
    assert [i.rows for i in there.incidents] == [i.rows for i in attacked.incidents]


def test_spark_gives_the_same_cases(spark, attacked, tmp_path):
    attacked_logins().write_parquet(path := tmp_path / "rows.parquet")
    study = detector.study_of(spark.read.parquet(str(path)))
    assert [case.entity for case in study.episodes.cases.each] == [
        incident.entity for incident in attacked.incidents
    ]
    assert study.population.totals[1] == attacked.flagged.sum()


def test_a_worker_gives_a_case_the_same_reason(attacked):
    findings = attacked._findings
    there = findings.reasons.for_workers()(findings.anomalies.rows.table)
    assert [reason.rule for reason in there] == [reason.rule for reason in findings.reasons.all()]


def test_top_still_says_how_many_rows():
    flagged = sapwood.explain(attacked_logins(), top=200).flagged
    assert (flagged.sum(), flagged[:61].all()) == (pytest.approx(200, abs=10), True)


def test_a_quiet_log_is_a_result(command, tmp_path):
    quiet_logins().write_csv(path := tmp_path / "quiet.csv")
    result = sapwood.explain(path)
    assert (result.flagged.sum(), len(result.rules), len(result.incidents)) == (0, 0, 0)
    assert (len(result.to_frame()), result.importance) == (0, {})
    assert "Nothing stands apart" in command("explain", path, "--out", tmp_path / "out").out
    assert "0 anomalies" in (tmp_path / "out" / "report.html").read_text()
    assert json.loads(command("explain", path, "--json").out)["anomalies"] == 0


def test_rules_cannot_be_refined_on_a_quiet_log():
    with pytest.raises(sapwood.InputError, match="No row is an anomaly"):
        sapwood.RuleSet(["outcome = nein"]).refine(quiet_logins())


def test_a_gateway_is_a_habit_but_a_daily_attacker_is_not():
    random, days = np.random.default_rng(0), np.arange(10) * DAY
    strangers = table(
        random.integers(10 * DAY, size=2_000),
        source=[f"10.1.{n // 250}.{n % 250}" for n in random.integers(1_500, size=2_000)],
    )
    gateway = table(
        (days[:, None] + random.integers(40_000, size=(10, 150))).ravel(), source="10.9.9.9"
    )
    attacker = table((days[:, None] + 3 * np.arange(50)).ravel(), source="203.0.113.5")
    frame = pl.concat([strangers, gateway, attacker])
    assert frame.filter(sapwood.explain(frame).flagged).equals(attacker)


def test_among_five_identities_a_first_time_is_the_lead():
    random, rows = np.random.default_rng(0), 6_000
    who = random.integers(5, size=rows)
    # Each identity has five actions of its own, and works in the first third of the day.
    routine = table(
        DAY * random.integers(20, size=rows) + random.integers(DAY // 3, size=rows),
        user=[f"role-{n}" for n in who],
        action=[
            f"Do{'ABCDE'[n]}{'vwxyz'[m]}"
            for n, m in zip(who, random.integers(5, size=rows), strict=True)
        ],
    )
    new = table(
        15 * DAY + 9_000 + np.arange(3), user="role-2", action=["StopLogs", "AddKey", "AddKey"]
    )
    result = sapwood.explain(pl.concat([new, routine]))
    assert np.flatnonzero(result.flagged).tolist() == [0, 1, 2]
    (incident,) = result.to_dict()["incidents"]
    assert incident["unusual"].startswith("For the first time, after ")
    assert incident["unusual"].endswith("action StopLogs and AddKey, which no other has")


def test_a_few_unlike_hosts_do_not_all_have_too_much():
    random = np.random.default_rng(0)
    hosts = [
        table(
            600 * n + random.integers(900, size=rows),
            source=f"10.0.0.{n}",
            service=random.choice([f"own{'abcdef'[n]}", "dns"], rows),
        )
        for n, rows in enumerate([3_000, 2_500, 250, 200, 100, 80])
    ]
    assert not sapwood.explain(pl.concat(hosts)).flagged.any()


def test_a_number_is_compared_with_its_own_type_of_event():
    random, rows = np.random.default_rng(0), 3_000
    is_upload = random.random(rows) < 0.5
    is_upload[0], size = False, np.where(is_upload, 9_000, 100) + random.normal(0, 10, rows)
    size[0] = 9_000
    frame = quiet_logins(rows).with_columns(event=np.where(is_upload, "upload", "ping"), size=size)
    result = sapwood.explain(frame, event="event")
    assert np.flatnonzero(result.flagged).tolist() == [0]
    assert "most rows with event ping have" in result.reasons[0].evidence


def test_cases_go_with_an_amount_that_has_a_usual_value():
    frame = attacked_logins()
    level = pl.col("user").str.slice(1).cast(pl.Int64) ** 2 + 1
    spent = np.random.default_rng(0).normal(100, 5, frame.height)
    spent[-400::40] = 9_000
    result = sapwood.explain(frame.with_columns(spent=level * spent))
    assert (result.flagged[:60].all(), result.flagged[-400::40].sum() >= 7) == (True, True)


@pytest.mark.parametrize("rows", [6, 12, 60])
def test_a_short_log_with_gaps_gives_a_result(rows):
    frame = quiet_logins(rows).with_columns(
        user=pl.lit(pl.Series(["u1", "u2", None] * (rows // 3)))
    )
    frame[0, "time"] = None
    assert sapwood.explain(frame, per="user").to_dict()["anomalies"] <= 1


def test_a_secret_in_an_action_is_masked():
    frame = attacked_logins().with_columns(pl.col("outcome").replace("nein", "token=hunter2abc"))
    assert "hunter2abc" not in json.dumps(sapwood.explain(frame).to_dict())


@pytest.mark.usefixtures("public")
def test_it_meets_its_targets_on_public_logs():
    for name, frame, entities, hostile, fewest, share in detector.hostile_logs():
        caught, flagged, whole = detector.entity_figures(
            entities, hostile, detector.flags_of(frame)
        )
        assert (caught >= fewest, caught >= share * flagged, whole >= 0.9) == (True,) * 3, name
