"""The examples in the manual run, and print what it says."""

import re
import shlex
from doctest import ELLIPSIS, OutputChecker
from pathlib import Path

import pytest

import sapwood

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "benchmarks" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def _in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pages_with("console")
def test_commands_print_what_the_page_shows(page, command):
    for example in "".join(blocks(page, "console")).split("$ ")[1:]:
        line, _, shown = example.partition("\n")
        status, out, err = command(*shlex.split(line.removeprefix("uv run "))[1:])
        assert status == 0, err
        assert OutputChecker().check_output(shown, out, ELLIPSIS), f"{line}\n{out}"


@pages_with("python")
def test_python_examples_run(page, request):
    names = {}
    for code in blocks(page, "python"):
        if "spark." in code:
            names["spark"] = request.getfixturevalue("spark")
            code = code.replace('"examples/', f'"{ROOT}/examples/')  # noqa: PLW2901
        exec(code, names)


def test_the_smallest_rules_file_loads(saved):
    (text,) = blocks(ROOT / "docs" / "rules-file.md", "json")
    assert list(map(str, sapwood.load(saved(text)))) == ["bytes_out > 50000"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
