"""Flags, made from the options of the same names."""

import functools
import inspect
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from sapwood.base import options
from sapwood.base.errors import InputError
from sapwood.base.words import flag_name

Command = Callable[..., None]

# An option is shown under the first of these that has it.
_PANELS = (
    ("Reading the file", options.FileOptions),
    ("Rows in context", options.ContextOptions),
    ("Rows in context", options.HistoryOption),
    ("Running", options.RunOptions),
    ("Columns", options.TableOptions),
    ("Which rows are anomalies", options.FlagOptions),
    ("Rules", options.ExplainOptions),
    ("Saplings", options.ForestOptions),
)


def _parameter(name: str) -> inspect.Parameter:
    entry = options.declared(options.Options)[name]
    kind = entry.flag or (str if entry.default is None else type(entry.default))
    default = None if name == "progress" else entry.default  # it follows the terminal
    panels = (title for title, group in _PANELS if name in options.declared(group))
    flag = typer.Option(
        *([] if kind is bool and default is not False else [flag_name(name)]),
        metavar=entry.takes or None,
        help=entry.help,
        rich_help_panel=next(panels, "Which rows are anomalies"),
    )
    annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def taking(group: type, *others: str) -> Callable[[Command], Command]:
    """Give a command `--label` and the flags of these options. It gets them in its `**flags`."""
    names = ["labels", *reversed(options.declared(group)), *others]

    def extend(command: Command) -> Command:
        *declared, _ = inspect.signature(command).parameters.values()
        parameters = [*declared, *(_parameter(name) for name in names if name != "detector")]

        @functools.wraps(command)
        def extended(**given: Any) -> None:
            command(**given)

        extended.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        extended.__annotations__ = {entry.name: entry.annotation for entry in parameters}
        return extended

    return extend


def as_options(flags: dict[str, Any]) -> options.Options:
    given = {name: value for name, value in flags.items() if value is not None}
    if "top" in given:
        given["top"] = _count_or_share(given["top"])
    if "fields" in given:
        given["fields"] = dict(map(_named_pattern, given["fields"]))
    codes: dict[str | None, list[str]] = {}
    for text in given.get("missing", ()):
        column, _, code = text.rpartition("=")
        codes.setdefault(column or None, []).append(code)
    if hasattr(signal, "siginterrupt"):  # Polars turns this off, and Ctrl-C then waits for input
        signal.siginterrupt(signal.SIGINT, True)
    return options.resolve({"progress": sys.stderr.isatty(), **given, "missing": codes})


def _count_or_share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise InputError(
            f"--top is a count such as 50, or a share such as 0.01; got {text!r}."
        ) from None
    return int(text) if text.isdecimal() else share


def _named_pattern(text: str) -> tuple[str, str]:
    name, _, pattern = text.partition("=")
    if not name or not pattern or "(" in name:
        raise InputError(f"--field takes NAME=REGEX, such as 'took=took ([0-9]+)'; got {text!r}.")
    return name, pattern
