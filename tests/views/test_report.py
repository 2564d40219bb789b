"""The report, in real Chromium."""

import numpy as np
import pytest
from tables import numbers

import sapwood

SCRIPT = "</script><img src=x onerror=document.title=1><script>document.title=1</script>"


@pytest.fixture(scope="module")
def report(explained, tmp_path_factory):
    explained.to_html(path := tmp_path_factory.mktemp("report") / "report.html")
    return path


@pytest.fixture
def visit(browser):
    """Opens a page offline. It must raise no error, and ask for nothing but itself."""
    trouble, contexts = [], []

    def open_page(path, **settings):
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: trouble.append(error.message))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not trouble


def test_the_headline_the_rules_and_their_pictures(visit, report, explained):
    page = visit(report)
    assert "4 rules cover 96% of them" in page.inner_text(".lead")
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
        assert page.inner_text("#list summary >> nth=0").endswith(strength)


def test_an_anomaly_opens_by_keyboard(visit, report, explained):
    page = visit(report)
    page.focus("#search")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert explained.reasons[1].evidence in page.inner_text("#list details[open]")


def test_sql_can_be_copied(visit, report, explained):
    page = visit(report, permissions=["clipboard-read", "clipboard-write"])
    page.click("#rule-3 .queries summary")
    page.select_option("#rule-3 select", "spark")
    page.click("#rule-3 .queries button")
    page.wait_for_selector("#rule-3 >> text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == explained.rules[2].to_sql("spark")


def test_a_phone_needs_no_sideways_scrolling_and_dark_is_dark(visit, report):
    page = visit(report, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    paper = page.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/g)")
    assert max(map(int, paper[:3])) < 60


def test_users_text_stays_text(visit, tmp_path):
    odd = np.arange(400) % 20 == 0
    frame = {SCRIPT: np.where(odd, SCRIPT, "$x^$"), "key": [f"{SCRIPT}{n}" for n in range(400)]}
    sapwood.explain(frame, odd, id="key").to_html(path := tmp_path / "report.html")
    page = visit(path)
    assert page.title() == "Anomalies"
    assert page.inner_text("h3 code") == page.inner_text("#list code") == f"{SCRIPT} = {SCRIPT}"


def test_ten_thousand_anomalies_are_drawn_a_page_at_a_time(visit, tmp_path):
    rows, odd = numbers(rows=21_000, columns=1), np.arange(21_000) < 10_000
    sapwood.explain(rows + 20 * odd[:, None], odd).to_html(path := tmp_path / "report.html")
    page = visit(path)
    page.click("#more")
    assert (page.inner_text("#count"), page.locator("#list > *").count()) == (
        "10,000 of 10,000",
        100,
    )
