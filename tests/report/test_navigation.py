"""Searching the report and moving about in it, in real Chromium."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import sapwood

PHONE = {"width": 360, "height": 700}
VIEW = """() => ({
    scroll: Math.round(scrollY),
    focus: document.activeElement.outerHTML.slice(0, 200),
    controls: [...document.querySelectorAll("#browser :is(input, select)")].map(one => one.value),
    listed: document.querySelectorAll("#list > *").length,
    open: [...document.querySelectorAll("[open] > summary")].map(one => one.textContent),
})"""


@pytest.fixture(scope="module")
def payments():
    """Thirty bursts of ten large amounts. Terminals and amounts share their digits."""
    random, at = np.random.default_rng(0), np.arange(6_000)
    fraud = at % 200 >= 190
    return pl.DataFrame(
        {
            "time": [datetime(2025, 3, 1) + timedelta(minutes=5 * n) for n in at.tolist()],
            "TERMINAL_ID": random.choice([95, 195, 950, 207], len(at)),
            "amount": np.where(fraud, random.choice([95, 207.95], len(at)), random.random(len(at))),
            "paid by": random.choice(["debit card", "credit card", "cardless"], len(at)),
            "fraud": fraud,
        }
    )


@pytest.fixture(scope="module")
def path(payments, write):
    return write(sapwood.explain(payments, "fraud", context=False))


def comes_to(page, view):
    page.wait_for_function(
        f"view => JSON.stringify(({VIEW})()) == JSON.stringify(view)", arg=view, timeout=3_000
    )


def test_the_search_takes_whole_values_and_separate_words(visit, path, payments):
    page, terminal, paid = visit(path), pl.col("TERMINAL_ID"), pl.col("paid by")
    wanted = {
        "TERMINAL_ID 95": terminal == 95,
        "terminal_id = 95": terminal == 95,
        "terminal 207": terminal == 207,
        "terminal 95*": terminal.is_in([95, 950]),
        "terminal 9": terminal == 9,
        "card": paid != "cardless",
        "card debit": paid == "debit card",
        "paid by cardless amount 95": (paid == "cardless") & (pl.col("amount") == 95),
        "row 195": pl.int_range(pl.len()) == 195,
        "incident 2": pl.int_range(pl.len()) // 200 == 1,
        "(debit[": pl.lit(False),
    }
    for typed, rows in wanted.items():
        page.fill("#search", typed)
        assert page.inner_text("#count") == f"{len(payments.filter(rows, 'fraud'))} of 300", typed


@pytest.mark.parametrize("card", ["#rule-1", "#incident-12"])
def test_back_returns_from_a_list_to_the_card_as_it_was_left(visit, path, card):
    page = visit(path)
    page.click("nav a[href='#incidents']")
    page.click("#incident-12 > summary")
    page.focus(f"{card} [data-filter]")
    page.locator(f"{card} [data-filter]").scroll_into_view_if_needed()
    left = page.evaluate(VIEW)
    page.keyboard.press("Enter")
    listed = page.evaluate(VIEW)
    assert listed["controls"] != left["controls"]
    page.go_back()
    comes_to(page, left)
    page.go_forward()
    comes_to(page, listed)


def test_back_and_reload_return_to_the_list_as_it_was_left(visit, path):
    page = visit(path, viewport=PHONE)
    page.select_option("#filter", "1")
    page.select_option("#sort", "reason")
    page.fill("#search", "card")
    page.click("#more")
    page.click("#list summary >> nth=70")
    page.locator("#list [open] a").focus()
    left, incident = page.evaluate(VIEW), page.get_attribute("#list [open] a", "href")
    page.keyboard.press("Enter")
    assert page.url.endswith(incident)
    assert page.evaluate("scrollY") < left["scroll"] - 1_000
    page.go_back()
    comes_to(page, left)
    page.reload()
    comes_to(page, left)


def test_an_address_opens_its_incident_or_lists_one_without_a_card(visit, path):
    page = visit(path)
    page.goto("about:blank")
    page.goto(f"{path.as_uri()}#incident-5")
    assert 0 <= page.locator("#incident-5[open]").bounding_box()["y"] < 50
    page.goto(f"{path.as_uri()}#incident-27")
    page.wait_for_selector("#count:text-is('10 of 300')")
    assert page.inner_text("#list summary").startswith("Row 5390")
    assert page.inner_text("#list .when-and-who").startswith("2025-03-19 17:10:00")


def test_a_long_text_is_on_the_page_whole(visit, write):
    odd, text = np.arange(400) % 20 == 0, " ".join(f"word{n}" for n in range(900))
    page = visit(write(sapwood.explain({"size": 9 * odd, "text": [text] * 400}, odd)))
    page.click("#list summary")
    assert text in page.locator("#list dd").all_inner_texts()


def test_on_a_phone_long_names_keep_to_one_line_and_a_log_axis_to_its_ticks(visit, write):
    names = ["DescribeInstanceInformation", "GetUser", "UpdateInstanceAssociationStatusByName0"]
    events = np.repeat(names, [40, 3_000, 900])
    page = visit(write(sapwood.explain({"event": events}, events == names[0])), viewport=PHONE)
    labels, bars = (
        [one.bounding_box() for one in page.locator(f"#rule-1 {part}").all()]
        for part in (".y > span", "rect:not(.rule)")
    )
    assert [label["height"] for label in labels] == [12] * 3
    assert all(label["x"] + label["width"] < PHONE["width"] for label in labels)
    for label, bar in zip(labels, sorted(bars, key=lambda bar: bar["y"]), strict=True):
        assert 0 <= bar["y"] - label["y"] - label["height"] < 15
    assert page.locator("#rule-1 .x > span:visible").count() >= 4
    assert names[2] in page.text_content("#rule-1 figure details")
