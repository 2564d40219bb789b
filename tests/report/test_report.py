"""The report, in real Chromium."""

import re
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest
from tables import numbers

import sapwood
from sapwood.base.words import percent
from sapwood.report.page import contents as limits
from sapwood.report.words.held_out import held_out_sentence

PHONE = {"width": 360, "height": 700}
SCRIPT = "</script><img src=x onerror=document.title=1><script>document.title=1</script>"


@pytest.fixture(scope="module")
def report(explained, write):
    return write(explained)


@pytest.fixture(scope="module")
def payments():
    """Three causes that overlap. One is a code for a gap, and one has false alarms."""
    random, rows = np.random.default_rng(0), 8_000
    frame = pl.DataFrame(
        {
            "terminal": [f"T{n}" for n in random.integers(300, size=rows)],
            "amount": random.uniform(1000, 2000, rows).round(2),
            "age": random.uniform(18, 80, rows).round(1),
            "sensor": np.where(random.random(rows) < 0.03, -200, random.uniform(9, 20, rows)),
        }
    )
    box = (pl.col("amount") > 1800) & (pl.col("age") < 30) & (pl.int_range(rows) % 25 > 0)
    stolen = pl.col("terminal").is_in([f"T{n}" for n in range(12)])
    return frame.with_columns(fraud=box | stolen | (pl.col("sensor") == -200))


@pytest.fixture(scope="module")
def paid(payments, write):
    """The result, its page, and the number of the rule that reads each column."""
    result = sapwood.explain(payments, "fraud")
    numbers = {name: n for n, rule in enumerate(result.rules, 1) for name in rule.columns}
    assert len(result.rules) == 3
    return result, write(result), numbers


@pytest.fixture(scope="module")
def log(flows_path, write):
    result = sapwood.explain(flows_path.with_name("processes.csv"), "alert", ignore="kind")
    return result, write(result)


def test_the_headline_the_rules_and_their_pictures(visit, report, explained):
    page = visit(report)
    assert "4 rules catch 96% of them" in page.inner_text(".lead")
    assert page.locator("h3 code").all_inner_texts() == list(map(str, explained.rules))
    assert page.locator("article .picture rect.rule").count() == 4


def test_searching_filtering_and_sorting(visit, report):
    page = visit(report)
    page.fill("#search", "F10001")
    assert page.inner_text("#count") == "1 of 140"
    page.click("#show-uncovered")
    assert page.inner_text("#count") == "6 of 140"
    page.select_option("#filter", "")
    for order, strength in (("weakest", "weak"), ("chance", "strong")):
        page.select_option("#sort", order)
        assert page.inner_text("#list summary code + span") == strength


def test_sorting_by_strength_keeps_each_verdict_together(visit, paid):
    page = visit(paid[1])
    for order, ranks in (("weakest", "weak precise strong"), ("chance", "strong precise weak")):
        page.select_option("#sort", order)
        verdicts = page.evaluate("matching.map(row => row.verdict)")
        assert len(set(verdicts)) > 1
        assert verdicts == sorted(verdicts, key=ranks.split().index)


def test_the_search_finds_what_the_page_shows(visit, report, explained):
    page = visit(report)
    wanted = {"flow_id  F10001": 1, "no rule": 6, "Rule 2": explained.rules[1].stats.anomalies}
    for typed, count in wanted.items():
        page.fill("#search", typed)
        assert page.inner_text("#count") == f"{count} of 140"


def test_a_row_that_the_browser_unfolds_has_its_values(visit, report):
    page = visit(report)
    page.eval_on_selector("#list details", "one => one.open = true")
    page.wait_for_selector("#list details[open] .values")
    page.dblclick("#list summary")
    assert page.locator("#list .values").count() == 1


def test_an_anomaly_opens_by_keyboard(visit, report, explained):
    page = visit(report)
    page.focus("#search")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert explained.reasons[1].evidence in page.inner_text("#list details[open]")


def test_the_rules_are_listed_first_and_their_words_explained(visit, report, explained):
    page = visit(report)
    assert page.locator("#overview code").all_inner_texts() == list(map(str, explained.rules))
    assert {"recall", "new", "lift", "weak"} <= set(page.locator(".terms dt").all_inner_texts())
    assert "Rows count from 0" in page.inner_text("#scope")
    assert held_out_sentence(explained.rules.held_out) in page.inner_text("#expect")


def test_each_picture_says_what_to_see(visit, report):
    page = visit(report)
    described = [one.get_attribute("aria-label") for one in page.get_by_role("img").all()]
    assert len({text.split(". ", 1)[1] for text in described}) == 4
    assert "holds 48 anomalies and no normal row" in page.inner_text("#rule-1 figcaption")
    assert page.inner_text("#rule-1 .under") == "ports_tried (log scale)"


def test_bars_count_every_row(visit, paid, payments):
    _, path, numbers = paid
    card = visit(path).locator(f"#rule-{numbers['terminal']}")
    names, counts = (card.locator(f"{part} > span").all_inner_texts() for part in (".y", ".plot"))
    normal, *odd = (int(count.replace(",", "")) for count in counts)
    assert names[-2:] == ["5 more", "all others"]
    assert odd[:-2] == [(payments["terminal"] == name).sum() for name in names[:-2]]
    assert (normal, sum(odd)) == ((~payments["fraud"]).sum(), payments["fraud"].sum())


def test_a_scatter_says_that_it_is_a_sample_and_rings_every_false_alarm(visit, paid, payments):
    result, path, numbers = paid
    card = visit(path).locator(f"#rule-{numbers['age']}")
    wrong = (result.rules[numbers["age"] - 1].matches(payments) & ~result.flagged).sum()
    rings = card.locator("circle").evaluate_all("all => all.map(c => c.getBoundingClientRect())")
    box = card.locator("rect.rule").bounding_box()
    assert len(rings) == wrong > 0
    for start, size in (("x", "width"), ("y", "height")):
        assert all(0 < ring[start] + ring[size] / 2 - box[start] < box[size] for ring in rings)
    dots = card.locator("path.normal").get_attribute("d").count("M") + wrong
    sample = f"a sample: {dots:,} of {(~result.flagged).sum():,} normal rows"
    assert sample in card.locator("figcaption").inner_text()


def test_a_warning_comes_first_and_on_the_rule_that_it_affects(visit, write):
    rows = np.arange(4_000)
    refunded, large = rows % 4 == 0, rows % 400 == 1
    frame = {"refunded": refunded, "amount": numbers(rows=4_000)[:, 0] + 30 * large}
    result = sapwood.explain(frame, refunded | large)
    assert [rule.columns for rule in result.rules] == [("refunded",), ("amount",)]
    page = visit(write(result))
    assert page.locator("#warnings").bounding_box()["y"] < page.locator(".lead").bounding_box()["y"]
    warned = page.locator("#warnings, article").filter(has_text="likely leak")
    assert [one.get_attribute("id") for one in warned.all()] == ["warnings", "rule-1"]


def test_cautions_are_on_their_rules(visit, write):
    rows = numbers(rows=600, columns=2)
    rows[:9, 0] += 30
    result = sapwood.explain(rows, np.arange(600) < 9)
    page = visit(write(result))
    assert "too few anomalies" in page.inner_text("#overview")
    assert "too few anomalies" in page.inner_text("#rule-1 .warning")


def test_a_rule_lists_as_many_anomalies_as_its_card_counts(visit, paid):
    result, path, _ = paid
    page = visit(path)
    assert sum(rule.stats.anomalies for rule in result.rules) > len(result.reasons)
    for number, rule in enumerate(result.rules, 1):
        page.click(f"#rule-{number} [data-filter]")
        assert page.inner_text("#count") == f"{rule.stats.anomalies} of {len(result.reasons)}"


def test_an_opened_row_has_its_own_values_and_what_would_make_it_normal(visit, paid, payments):
    result, path, numbers = paid
    page = visit(path)
    page.select_option("#filter", str(numbers["sensor"]))
    page.click("#list summary")
    row = int(page.inner_text("#list summary > span >> nth=0").removeprefix("Row "))
    names, values = (page.locator(f"#list {tag}").all_inner_texts() for tag in ("dt", "dd"))
    shown, own = dict(zip(names, values, strict=True)), payments.row(row, named=True)
    assert (shown["terminal"], float(shown["amount"])) == (own["terminal"], own["amount"])
    importance, change = page.locator(".influence").all_inner_texts()
    assert f"sensor {percent(result.reasons[row].importance['sensor'])}" in importance
    assert "not -200" in change
    assert page.inner_text("#importance .bar > span") == next(iter(result.importance))


def test_long_values_stay_whole_and_can_be_told_apart(visit, write):
    paths = [f"/var/lib/application/instances/{name}/cache/index/segments/0001" for name in "abcd"]
    frame = {"path": np.where(np.arange(400) % 10, np.resize(paths[1:], 400), paths[0])}
    page = visit(write(sapwood.explain(frame, frame["path"] == paths[0])))
    assert page.inner_text(".example dd") == paths[0]
    assert len(set(page.locator(".y > span").all_inner_texts())) == 4


def test_matched_words_are_marked_in_their_text(visit, log):
    page = visit(log[1])
    assert "-EncodedCommand" in page.locator(".example mark").all_inner_texts()
    page.fill("#search", "comsvcs")
    page.click("#list summary")
    line = page.locator("#list dd:has(mark)").first
    assert re.search(r"rundll32\.exe <mark>comsvcs\.</mark>dll", line.inner_html())


def test_a_search_with_no_match_offers_a_way_on(visit, report):
    page = visit(report)
    page.select_option("#filter", "1")
    for typed, offer, count in (("F10001", "the 1 found", 1), ("no such thing", "all anom", 140)):
        page.fill("#search", typed)
        assert offer in page.inner_text("#widen")
        page.click("#widen")
        assert page.inner_text("#count") == f"{count} of 140"


@pytest.mark.filterwarnings("ignore::sapwood.DataWarning")
def test_each_query_is_the_rules_own_export(visit, report, explained, log):
    siem = ("splunk", "esql", "kusto") if find_spec("sigma") else ()
    for result, path in ((explained, report), log):
        page = visit(path)
        for at, rule in enumerate(result.rules):
            alone, card = result.rules[at : at + 1], page.locator(f"#rule-{at + 1}")
            wanted = {name: rule.to_sql(name) for name in ("duckdb", "sqlite", "postgres", "spark")}
            wanted["sigma"] = alone.to_sigma()
            for name in siem:
                try:
                    wanted[name] = alone.to_query(name)
                except sapwood.InputError:
                    refusal = card.locator(f"[data-target={name}]").text_content()
                    assert f"Cannot export rule {at + 1} (" in refusal
            pairs = "all => all.map(pre => [pre.parentNode.dataset.target, pre.textContent])"
            assert dict(card.locator("pre").evaluate_all(pairs)) == wanted


def test_after_back_the_controls_and_the_content_agree(visit, report, explained):
    page = visit(report, permissions=["clipboard-read", "clipboard-write"])
    page.click("#rule-3 .queries summary")
    page.select_option("#rule-3 select", "spark")
    page.select_option("#filter", "2")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("#count:text-is('36 of 140')")
    assert page.input_value("#rule-3 select") == "spark"
    assert page.inner_text("#rule-3 pre:visible") == explained.rules[2].to_sql("spark")
    page.click("#rule-3 .queries button")
    page.wait_for_selector("#rule-3 >> text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == explained.rules[2].to_sql("spark")


def test_printing_has_every_row_and_every_list(visit, paid):
    result, path, _ = paid
    page = visit(path)
    page.evaluate(
        """addEventListener("beforeprint", () => window.printed = [
            document.querySelectorAll("#list > *").length,
            document.querySelectorAll("details:not([open], .queries, #list *)").length,
        ])"""
    )
    page.pdf()
    assert page.evaluate("printed") == [len(result.reasons), 0]
    assert (page.locator("#list > *").count(), page.locator("[open]").count()) == (50, 0)


def test_a_phone_needs_no_sideways_scrolling_and_labels_keep_apart(visit, log, paid):
    for path in (log[1], paid[1]):
        page = visit(path, viewport=PHONE)
        page.click("#list summary")
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        for axis in page.locator(".picture .x").all():
            ends = axis.locator("span:visible").evaluate_all(
                "all => all.map(s => s.getBoundingClientRect()).flatMap(r => [r.left, r.right])"
            )
            assert len(ends) >= 4
            assert ends == sorted(ends)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_dots_stand_out_in_either_theme(visit, paid, scheme):
    page = visit(paid[1], color_scheme=scheme)

    def luminance(selector, style):
        colour = page.eval_on_selector(selector, f"one => getComputedStyle(one).{style}")
        linear = (np.array(re.findall(r"\d+", colour), dtype=float) / 255) ** 2.2
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    paper = luminance("article", "backgroundColor")
    assert (paper < 0.1) == (scheme == "dark")
    for dots in ("path.normal", "path.odd", "circle"):
        assert not 1 / 3 < luminance(dots, "stroke") / paper < 3


def test_a_result_without_rules_still_lists_its_anomalies(visit, write):
    page = visit(write(sapwood.explain(numbers(rows=500), np.arange(500) % 50 == 7)))
    assert "No rule holds up" in page.inner_text(".lead")
    assert page.inner_text("#count") == "10 of 10"


def test_a_list_that_is_cut_says_by_how_much(visit, write, explained, monkeypatch):
    monkeypatch.setattr(limits, "MOST_LISTED", 40)
    page = visit(write(explained))
    assert "lists 40 of the 140" in page.inner_text("#scope")
    page.select_option("#filter", "1")
    listed = page.locator("#list > *").count()
    assert page.inner_text("#count") == f"{listed} of 40; {48 - listed} more are not on this page"


def test_the_page_is_made_without_matplotlib(flows_path, tmp_path):
    program = (
        "import sys, sapwood;"
        "sapwood.explain(sys.argv[1], 'alert', ignore='kind').to_html(sys.argv[2]);"
        "sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, flows_path, tmp_path / "a.html"], check=True)


def test_users_text_stays_text(visit, tmp_path):
    odd = np.arange(400) % 20 == 0
    frame = {SCRIPT: np.where(odd, SCRIPT, "$x^$"), "key": [f"{SCRIPT}{n}" for n in range(400)]}
    sapwood.explain(frame, odd, id="key").to_html(path := tmp_path / "report.html")
    page = visit(path)
    page.click("#list summary")
    assert page.title() == "Anomalies"
    assert page.inner_text(".over") == SCRIPT[:43] + "…"
    assert page.inner_text("#list dt") == page.inner_text("#list dd") == SCRIPT
    assert page.inner_text("h3 code") == page.inner_text("#list code") == f'"{SCRIPT}" = "{SCRIPT}"'


def test_ten_thousand_anomalies_are_drawn_a_page_at_a_time(visit, tmp_path):
    rows, odd = numbers(rows=21_000, columns=1), np.arange(21_000) < 10_000
    sapwood.explain(rows + 20 * odd[:, None], odd).to_html(path := tmp_path / "report.html")
    page = visit(path)
    assert "not a row. 5,000 of them" in page.inner_text("#scope")
    page.click("#more")
    assert (page.inner_text("#count"), page.locator("#list > *").count()) == (
        "10,000 of 10,000",
        100,
    )
