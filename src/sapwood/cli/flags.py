"""The flags that several commands share. Each is the keyword of the same name."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from sapwood.base.errors import InputError

Command = Callable[..., None]


def _group(panel: str, *flags: tuple[str, Any, Any, str, str]) -> list[inspect.Parameter]:
    """Each flag is its keyword, type, default, what it takes, and help."""
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=default,
            annotation=Annotated[
                kind,
                typer.Option(
                    *_spelling(name, default),
                    metavar=takes or None,
                    help=text,
                    rich_help_panel=panel,
                ),
            ],
        )
        for name, kind, default, takes, text in flags
    ]


def _spelling(name: str, default: object) -> list[str]:
    return [f"--{name}"] if default is False else []


_TEXT, _TEXTS = str | None, list[str] | None

LABELS = _group(
    "Which rows are anomalies",
    ("label", _TEXT, None, "COL", "The column that says so."),
    ("anomaly", _TEXTS, None, "VALUE", "A label that means an anomaly. Repeat for more."),
    ("normal", _TEXTS, None, "VALUE", "A label that means a normal row; all others are anomalies."),
)
SCORES = _group(
    "Which rows are anomalies",
    (
        "score",
        _TEXT,
        None,
        "COL",
        "A column of scores. With no label or score, the built-in detector runs.",
    ),
    ("top", _TEXT, None, "N", "Flag this many rows (50) or this share (0.01, the default)."),
    ("threshold", float | None, None, "SCORE", "Flag scores at or beyond this one."),
    ("low", bool, False, "", "Lower scores are odder."),
)
COLUMNS = _group(
    "Columns",
    ("id", _TEXT, None, "COL", "Name rows by this column."),
    ("ignore", _TEXTS, None, "COLS", "Leave these out. Repeat the flag, or separate with commas."),
    ("keep", _TEXTS, None, "COLS", "Use these although they look like identifiers, text or times."),
    ("categorical", _TEXTS, None, "COLS", "Read these as categories."),
    ("numeric", _TEXTS, None, "COLS", "Read these as amounts."),
    (
        "missing",
        _TEXTS,
        None,
        "CODE",
        "A code for a missing value: -200, or COL=-200 for one column.",
    ),
)
FILES = _group(
    "Reading the file",
    ("sheet", _TEXT, None, "NAME", "The sheet of a workbook."),
    ("encoding", str, "utf-8", "NAME", "The text's encoding, such as cp1252."),
    ("skip_rows", int | None, None, "N", "The number of rows above the header."),
    ("decimal", _TEXT, None, "MARK", "The decimal mark, '.' or ',', where numbers leave it open."),
    ("date_format", _TEXT, None, "FORMAT", "Such as %d/%m/%Y, where dates leave it open."),
)
CONDITIONS = _group("Rules", ("max_conditions", int, 4, "N", "The most conditions in a rule."))
SEARCH = _group(
    "Rules",
    ("max_rules", int, 10, "N", "The most rules in the summary."),
    ("beta", float, 1.0, "B", "Above 1 favours recall, below 1 precision."),
    ("pairs", bool, True, "", "Allow a − b, a × b and a ÷ b."),
    ("split_by", _TEXT, None, "COL", "Hold out the latest rows by this column, not random ones."),
)
PROGRESS = _group(
    "Running",
    ("progress", bool | None, None, "", "Show progress. The default is to, on a terminal."),
)
RUNNING = PROGRESS + _group(
    "Running",
    ("seed", int, 0, "N", "The same seed gives the same result."),
    ("n_jobs", int | None, None, "N", "The number of threads. The default is one for each core."),
)


def taking(*groups: Iterable[inspect.Parameter]) -> Callable[[Command], Command]:
    """Give a command these flags. It receives them in its `**flags`."""

    def extend(command: Command) -> Command:
        own = [
            p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD
        ]
        parameters = [*own, *(flag for group in groups for flag in group)]

        @functools.wraps(command)
        def extended(**given: Any) -> None:
            command(**given)

        extended.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        extended.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return extended

    return extend


def as_keywords(flags: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """The labels and the other keywords that the flags stand for."""
    keywords = {name: value for name, value in flags.items() if value is not None}
    if "score" in keywords:
        keywords["scores"] = keywords.pop("score")
    if "top" in keywords:
        keywords["top"] = _count_or_share(keywords["top"])
    if "missing" in keywords:
        codes: dict[str | None, list[str]] = {}
        for given in keywords["missing"]:
            column, _, code = given.rpartition("=")
            codes.setdefault(column or None, []).append(code)
        keywords["missing"] = codes
    return keywords.pop("label", None), keywords


def _count_or_share(text: str) -> float:
    try:
        return (
            int(text)
            if text.isdecimal()
            else float(text.removesuffix("%")) / (100 if "%" in text else 1)
        )
    except ValueError:
        raise InputError(
            f"--top is a count such as 50, or a share such as 0.01; got {text!r}."
        ) from None
