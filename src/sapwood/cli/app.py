"""The commands and their help. The work is imported only when a command runs."""

import gc
import os
import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from sapwood.base.errors import InputError, RuleError
from sapwood.base.options import (
    AllowOptions,
    ExplainOptions,
    ForestOptions,
    MeasureOptions,
    SettlingOptions,
    WhyOptions,
)
from sapwood.base.output import explaining_failure, remove_scratch_folders
from sapwood.base.version import VERSION
from sapwood.base.words import on_command_line, printable
from sapwood.cli.flags import taking

_CLOSED_PIPE = 141  # as a shell reports SIGPIPE
_CRASH = 70  # Python's own 1 would mean drift


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise typer.Exit(_CLOSED_PIPE) from None


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)

_FILE = typer.Argument(
    metavar="FILE",
    help="CSV, TSV, Parquet, JSON, Excel, ARFF, a Zeek log or plain lines, compressed or not; "
    "a folder; or - for standard input.",
)
File = Annotated[str, _FILE]
Rules = Annotated[
    str | None,
    typer.Argument(metavar="RULES", help="rules.json or rules.txt, as `explain --out` writes."),
]
FileAfterRules = Annotated[str | None, _FILE]
RuleTexts = Annotated[
    list[str] | None,
    typer.Option("--rule", metavar="TEXT", help="A rule, with no file. Repeat for more."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"sapwood {VERSION}")
        raise typer.Exit


@app.callback()
def sapwood(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Explain any anomaly detector's output as short rules."""
    on_command_line.set(True)


@app.command()
@taking(ExplainOptions)
def explain(
    file: File,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the rules, reasons, incidents and report here."),
    ] = None,
    kinds: Annotated[
        bool,
        typer.Option(
            "--kinds", help="Also print every note, and what each column was taken to be."
        ),
    ] = False,
    json: AsJson = False,
    **flags: Any,
) -> None:
    """Describe the anomalies in a few rules."""
    from sapwood.cli.explain import run_explain

    run_explain(file, out, flags, kinds=kinds, json=json)


@app.command()
@taking(WhyOptions)
def why(
    file: File,
    rows: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ROW]...",
            help="Positions, from 0 below the header; or values of the --id column.",
        ),
    ] = None,
    incident: Annotated[
        list[str] | None,
        typer.Option(
            metavar="N", help="Say what changed in this incident, as explain numbers them."
        ),
    ] = None,
    json: AsJson = False,
    **flags: Any,
) -> None:
    """Say why each of these rows is odd, or what changed in an incident."""
    from sapwood.cli.why import run_why

    run_why(file, rows or [], incident or [], flags, json=json)


@app.command()
@taking(AllowOptions)
def allow(
    file: File,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the rules here.")] = None,
    json: AsJson = False,
    **flags: Any,
) -> None:
    """Describe the false alerts that are safe to suppress. The labels mark the true anomalies."""
    from sapwood.cli.allow import run_allow

    run_allow(file, out, flags, json=json)


@app.command()
@taking(ForestOptions)
def forest(
    file: File,
    rank: Annotated[
        str, typer.Option(metavar="MEASURE", help="lift, confidence, support or boost.")
    ] = "lift",
    above: Annotated[
        list[str] | None,
        typer.Option(metavar="MEASURE=N", help="Keep rules above this, such as lift=1."),
    ] = None,
    show: Annotated[
        int, typer.Option(metavar="N", min=1, help="How many rules to print. JSON has them all.")
    ] = 20,
    tau: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of saplings to aggregate.")
    ] = 0.95,
    rival_support: Annotated[
        float, typer.Option(metavar="SHARE", help="The support that a rival needs, for boost.")
    ] = 0.0,
    json: AsJson = False,
    **flags: Any,
) -> None:
    """Run the published method: grow saplings, aggregate them and rank the rules."""
    from sapwood.cli.forest import Ranking, run_forest

    run_forest(file, Ranking(tau, rival_support, rank, above or [], show), flags, json=json)


@app.command()
@taking(MeasureOptions, "per", "progress")
def apply(
    rules: Rules = None,
    file: FileAfterRules = None,
    texts: RuleTexts = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the marked rows here: .csv, .tsv or .parquet."),
    ] = None,
    alerts: Annotated[
        bool, typer.Option("--alerts", help="Give a row for each entity and day that is matched.")
    ] = False,
    json: AsJson = False,
    **flags: Any,
) -> None:
    """Mark each row with the rules that it matches. With --label, report how they hold up."""
    from sapwood.cli.apply import run_apply
    from sapwood.cli.given import rules_and_file

    if run_apply(*rules_and_file(rules, file, texts), out, flags, json=json, alerts=alerts):
        raise typer.Exit(1)


@app.command()
@taking(MeasureOptions, "ignore", "progress")
def monitor(
    rules: Rules = None,
    file: FileAfterRules = None,
    texts: RuleTexts = None,
    every: Annotated[
        str | None, typer.Option(metavar="PERIOD", help="Count by period: 1h, 1d, 1w or 1mo.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the periods: .png, .svg or .pdf.")
    ] = None,
    json: AsJson = False,
    **flags: Any,
) -> None:
    """Compare each rule now with when it was found. Exits 1 on drift or a blind rule."""
    from sapwood.cli.given import rules_and_file
    from sapwood.cli.monitor import run_monitor

    given, file = rules_and_file(rules, file, texts)
    if run_monitor(given, file, plot, flags | {"every": every}, json=json):
        raise typer.Exit(1)


@app.command()
@taking(SettlingOptions)
def export(
    to: Annotated[
        str,
        typer.Option(
            metavar="TARGET", help="duckdb, sqlite, postgres, spark, sigma, splunk, esql or kusto."
        ),
    ],
    rules: Rules = None,
    texts: RuleTexts = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Rows that show how typed rules' columns are stored."),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table or index to query."),
    ] = None,
    logsource: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="For Sigma, such as product=zeek.")
    ] = None,
    pipeline: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A pySigma pipeline, to map field names in a query."),
    ] = None,
    **flags: Any,
) -> None:
    """Print the rules as SQL, as Sigma, or as queries for a SIEM."""
    from sapwood.cli.export import export_rules, settled_for_export
    from sapwood.cli.given import GivenRules

    saved = settled_for_export(GivenRules(Path(rules) if rules else None, texts or ()), data, flags)
    sys.stdout.write(export_rules(saved, to, table, logsource or [], pipeline))


@app.command("compile")
def compile_ahead() -> None:
    """Compile the searches now, so that no later run waits. NUMBA_CACHE_DIR says where to."""
    from sapwood.cli.compile import compile_kernels

    compile_kernels()


def _run() -> None:
    try:
        app(prog_name="sapwood")
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # what is left would fail again as Python exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # imports make many objects and no garbage
    try:
        with explaining_failure("the output"):
            _run()
    except InputError as error:
        message = str(error) if isinstance(error, RuleError) else printable(str(error))
        typer.echo(f"Error: {message}", err=True)
        sys.exit(2)
    except BrokenPipeError:
        sys.exit(_CLOSED_PIPE)
    except Exception:
        traceback.print_exc()
        sys.exit(_CRASH)
    except SystemExit as stop:
        if stop.code == 130:  # Ctrl-C must not wait for threads to finish their work
            remove_scratch_folders()
            os._exit(130)
        raise
    finally:
        gc.freeze()  # spares a last collection of everything that was imported
