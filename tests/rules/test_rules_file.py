import json
import math
from pathlib import Path

import awkward
import pytest

import sapwood
from sapwood import Condition, HeldOut, InputError, Rule, RuleSet, Stats

VERSION_1 = Path(__file__).parent.parent / "fixtures" / "rules-v1.json"

VERSION_2 = VERSION_1.with_name("rules-v2.json")
VERSION_3 = VERSION_1.with_name("rules-v3.json")
VERSION_4 = VERSION_1.with_name("rules-v4.json")
REWORDED = VERSION_1.with_name("rules-v1-reworded.json")
FAILURES = [f"Mar  3 10:00:0{n} gate sshd[7]: Failed password from 203.0.113.9" for n in range(8)]


def edited(tmp_path, change, original=VERSION_2):
    file = json.loads(original.read_text("utf-8"))
    change(file)
    (tmp_path / "rules.json").write_text(json.dumps(file))
    return sapwood.load(tmp_path / "rules.json")


def pop_digests(file):
    assert all(entry.pop("digest") for entry in [file, *file["rules"]])


def test_every_kind_of_condition_survives_a_round_trip(tmp_path):
    rules = RuleSet(awkward.lone_rules())
    rules.save(tmp_path / "rules.json")
    assert sapwood.load(tmp_path / "rules.json") == rules


def test_a_summary_keeps_its_figures(explained, tmp_path):
    explained.rules.save(tmp_path / "rules.json")
    loaded, rules = sapwood.load(tmp_path / "rules.json"), explained.rules
    assert (loaded, loaded.notes, loaded.held_out) == (rules, rules.notes, rules.held_out)
    assert [(r.stats, r.alternatives) for r in loaded] == [(r.stats, r.alternatives) for r in rules]


def test_a_version_1_file_opens_whole(tmp_path):
    rules = sapwood.load(VERSION_1)
    assert list(map(str, rules)) == [
        "amount > 220.5 and terminal in {7, 9007199254740993}",
        "torque × wear >= 11000 and country != NA and card = true",
        "hour(seen) <= 4 and weekday(ts) in {Sat, Sun} and seen < 2024-03-01 12:30:00+00:00",
        "note is missing",
    ]
    assert rules[0].conditions[0].missing == ((-200, "n/a"),)
    assert rules[0].stats == Stats(12, 10, 1000, 40)
    assert rules[0].alternatives == (Rule([Condition("fee", "is present", kind="number")]),)
    assert rules[1].stats.confidence_boost == math.inf
    assert [(c.kind, c.zone) for c in rules[2].conditions[:2]] == [
        ("time", "Europe/Prague"),
        ("epoch seconds", None),
    ]
    assert rules.held_out == HeldOut(0.8, 0.75, 40)
    rules.save(tmp_path / "again.json")
    new, old = (json.loads(path.read_bytes()) for path in (tmp_path / "again.json", VERSION_1))
    assert (new["version"], new["held_out"].pop("by")) == (4, "rows")
    del new["data"], new["labels"]["counted"]
    pop_digests(new)
    for rule in [*new["rules"], *new["rules"][0]["alternatives"]]:
        assert rule.pop("cautions") == []
    assert new == old | {"version": 4}


def test_a_version_1_rule_that_now_prints_differently_is_not_taken_for_edited(tmp_path):
    rules = sapwood.load(REWORDED)
    assert str(rules[0]) == "3 < a <= 7.5"
    assert (rules.notes, [rule.stats.matched for rule in rules]) == ((), [5] * 4)
    rules = edited(tmp_path, lambda f: f["rules"][0]["conditions"][0].update(value=4), REWORDED)
    assert [rule.stats is None for rule in rules] == [True, False, False, False]


def test_a_version_2_file_opens_whole(tmp_path):
    rules = sapwood.load(VERSION_2)
    assert list(map(str, rules)) == [
        "220.5 < amount <= 900 and country in {CZ, DE}",
        'command contains "comsvcs" and length(command) >= 16',
        'src not in network 10.0.0.0/8 and tags contains "vpn" and hour(seen) <= 4',
    ]
    assert (rules[0].cautions, rules.held_out.by) == (("rests on 4 rows",), "group")
    assert rules[1].conditions[0].sources[0].path == ("process", "command")
    rules.save(tmp_path / "again.json")
    new, old = (json.loads(path.read_bytes()) for path in (tmp_path / "again.json", VERSION_2))
    pop_digests(new)
    profiles, digested = new["data"].pop("columns"), old["data"].pop("columns")
    assert new["rules"][0].pop("exports")["cased"] == old["data"].pop("cased") == ["country"]
    assert new == old | {"version": 4, "data": old["data"] | {"noted": []}}
    assert profiles["amount"] == digested["amount"]
    assert profiles["country"]["distinct"] == len(digested["country"]["categories"])
    assert profiles["country"]["listed"].keys() == {"CZ", "DE"}


def test_a_version_2_rule_that_now_prints_differently_is_not_taken_for_edited(tmp_path):
    def with_long_list(file):
        file["rules"][0]["conditions"][2]["value"] = [*"abcdefghi", "j, k"]
        file["rules"][0]["text"] = "220.5 < amount <= 900 and country in {a, b, c, d, e, … 5 more}"

    rules = edited(tmp_path, with_long_list)
    assert str(rules[0]).endswith('"h", "i", "j, k"}')
    assert rules[0].stats is not None


@pytest.mark.parametrize("path", [VERSION_3, VERSION_4], ids=["3", "4"])
def test_a_file_with_fields_opens_whole(tmp_path, path):
    rules = sapwood.load(path)
    assert rules[0].conditions[-1].per == "line.address"
    assert rules.held_out.recall_range == (0.6, 0.9)
    assert rules[:1].predict({"line": FAILURES}, history=[]).tolist() == [False] * 5 + [True] * 3
    rules.save(tmp_path / "again.json")
    again, latest = (json.loads(p.read_bytes()) for p in (tmp_path / "again.json", VERSION_4))
    for new, expected in zip(again["rules"], latest["rules"], strict=False):
        assert (new["conditions"], new["digest"]) == (expected["conditions"], expected["digest"])
    assert repr(sapwood.load(tmp_path / "again.json")) == repr(rules)


def test_a_version_4_file_opens_whole(tmp_path):
    rules = sapwood.load(VERSION_4)
    assert rules[2].conditions[-1].where == Rule('line.message contains "Failed"')
    assert rules[2].matches({"line": FAILURES}, history=[]).tolist() == [False] * 2 + [True] * 6
    assert rules.to_frame().null_count().sum_horizontal().item() == 0
    rules.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == json.loads(VERSION_4.read_bytes())


def test_version_3_is_judged_by_its_own_wording(tmp_path):
    def with_rule(text):
        listed = {"columns": "time in (s)", "op": "in", "value": ["200", "a\nb"]}
        long = {"columns": "id", "op": "in", "value": list(range(500))}
        shortened = ", ".join(map(str, range(82)))
        rule = {
            "text": f"{text} and id in {{{shortened}, … 418 more}}",
            "conditions": [listed, long],
        }
        return edited(tmp_path, lambda file: file.update(rules=[rule], notes=[]), VERSION_3)

    assert with_rule(r"time in (s) in {200, a\nb}").notes == ()
    assert "was edited" in with_rule(r"time in (s) in {201, a\nb}").notes[0]


def test_the_check_for_edits_does_not_depend_on_printing(tmp_path):
    def with_text(text):
        return edited(tmp_path, lambda file: file["rules"][1].update(text=text), VERSION_4)

    whole = sapwood.load(VERSION_4)
    for text in ("as a later release may print it", "FIRST_SEEN(line.address PER line.host, 168h)"):
        assert repr(with_text(text)) == repr(whole)
    other = with_text("first_seen(line.address per line.host, 1d)")
    assert (other, other.held_out) == (whole, whole.held_out)
    assert "edited in its text alone" in other.notes[0]


def test_edits_to_version_4_drop_the_figures_that_they_outdate(tmp_path):
    def with_other_filter(file):
        file["rules"][2]["conditions"][-1]["where"][0]["value"] = ["Accepted"]

    rules = edited(tmp_path, with_other_filter, VERSION_4)
    assert ([rule.stats is None for rule in rules], rules.held_out) == ([False, False, True], None)
    rules = edited(tmp_path, lambda file: file["rules"].pop(0), VERSION_4)
    assert ([rule.stats is None for rule in rules], rules.held_out) == ([False, False], None)
    assert rules.to_frame()["recall_so_far"].null_count() == 2


def test_a_version_3_field_keeps_the_one_clock_that_its_times_were_moved_to(tmp_path):
    parts = ["year", "month", "day", "hour", "offset"]
    stamp = {"pattern": "^(....)-(..)-(..) (..) (.*)$", "parts": parts, "offset": 330}
    source = {"extract": {"column": "line", "steps": [{"pattern": "(.*)"}], "stamp": stamp}}
    night = {"term": "hour", "columns": "line.time", "op": "<=", "value": 2, "sources": [source]}
    rules = edited(tmp_path, lambda file: file.update(rules=[{"conditions": [night]}]), VERSION_3)
    lines = ["2024-03-14 02 +0530", "2024-03-14 02 +0000", "2024-03-14 20 +0000"]
    assert rules.predict({"line": lines}).tolist() == [True, False, True]


def test_a_file_can_be_written_by_hand(tmp_path):
    (tmp_path / "rules.json").write_text(
        '{"format": "sapwood-rules", "version": 1,'
        ' "rules": [{"conditions": [{"columns": ["a"], "op": ">", "value": 3}]}]}',
        encoding="utf-8-sig",
    )
    assert sapwood.load(tmp_path / "rules.json").predict({"a": [3, 4]}).tolist() == [False, True]


def test_an_edited_rule_loses_its_stale_figures(tmp_path):
    rules = edited(tmp_path, lambda file: file["rules"][0]["conditions"][0].update(value=300))
    assert (rules[0].conditions[0].value, rules[0].stats, rules.held_out) == (300, None, None)
    assert "Rule 1 was edited" in rules.notes[-1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.update(version=5), "version 5.*Upgrade"),
        (lambda f: f.update(notes=["\ud800"]), "half of a character"),
        (lambda f: f["held_out"].update(recall=math.nan), "no NaN"),
        (lambda f: f["held_out"].update(recall=80), "shares from 0 to 1"),
        (lambda f: f["rules"][0]["stats"].update(matched=-1), "rule 1: .*matched.* >= 0"),
        (lambda f: f["rules"][0]["stats"].update(matched=0), "rule 1: the counts"),
        (lambda f: f["data"]["columns"]["amount"].update(span=[1]), "span.*length 3"),
        (lambda f: f["data"].update(cased=[1]), '"cased": expected `str`'),
        (lambda f: f.pop("format"), "not a rules file"),
        (lambda f: f.update(rules={}), '"rules": expected `array`'),
        (lambda f: f["rules"][1].update(conditions=[]), "rule 2: A rule needs"),
        (lambda f: f["rules"][0]["conditions"][1].update(vlaue=1), 'condition 2: "vlaue" is unk'),
        (lambda f: f["rules"][0]["conditions"][0].update(op="=>"), "op must be one of"),
        (lambda f: f["rules"][0]["conditions"][0].update(value="1 + 1"), "takes a number"),
        (lambda f: f["rules"][0]["conditions"][0].update(value={"a": 1}), "takes a number"),
        (lambda f: f["rules"][0]["conditions"][2].update(value=[[1]]), "one or more"),
    ],
)
def test_a_broken_file_names_the_place(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        edited(tmp_path, change)


@pytest.mark.parametrize("content", [b"", b'{"format": "sapw', b"\x80\x04\x95", b"[" * 100_000])
def test_a_file_that_is_not_json(tmp_path, content):
    (tmp_path / "rules.json").write_bytes(content)
    with pytest.raises(InputError, match="not valid JSON"):
        sapwood.load(tmp_path / "rules.json")


def test_a_key_given_twice_is_refused(saved):
    twice = VERSION_2.read_text("utf-8").replace('"op": ">",', '"op": ">", "op": "<",', 1)
    with pytest.raises(InputError, match='"op" appears twice'):
        sapwood.load(saved(twice))


def test_half_a_character_cannot_be_saved(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        RuleSet([Rule([Condition("\ud800", ">", 1)])]).save(tmp_path / "rules.json")
    assert not list(tmp_path.iterdir())


def test_saving_never_replaces_the_input(flows, tmp_path):
    flows.write_csv(path := tmp_path / "flows.csv")
    with pytest.raises(InputError, match="is the input"):
        sapwood.summarize(path, "alert").save(path)
    assert path.read_text().startswith("flow_id,")
