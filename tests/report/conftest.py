"""Pages in real Chromium."""

import pytest


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    def written(result):
        result.to_html(path := tmp_path_factory.mktemp("report") / "report.html")
        return path

    return written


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
