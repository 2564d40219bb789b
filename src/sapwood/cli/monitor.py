"""`sapwood monitor`."""

from pathlib import Path
from typing import Any

from sapwood.base.errors import InputError, require_choice
from sapwood.base.output import refuse_overwrite, replacing, require_writable
from sapwood.cli.flags import as_options
from sapwood.cli.given import GivenRules
from sapwood.cli.printing import print_result
from sapwood.monitor.comparing import monitor
from sapwood.monitor.monitoring import ThenAndNow
from sapwood.prepare.request import Request
from sapwood.report.charts.monitoring import draw_comparison
from sapwood.report.records.monitoring import describe_comparison
from sapwood.report.terminal.monitoring import comparison_parts
from sapwood.report.terminal.progress import showing_progress
from sapwood.report.words.monitoring import all_notes
from sapwood.rules.rule_set import require_detecting


def run_monitor(
    given: GivenRules, file: str, plot: Path | None, flags: dict[str, Any], *, json: bool
) -> bool:
    """Whether a rule has drifted or gone blind."""
    every = flags.pop("every")
    rules, request = given.read(), Request(as_options(flags))
    if plot:
        if every is None:
            raise InputError("--plot needs --every, such as --every 1d.")
        require_choice("The ending of --plot", plot.suffix.lower(), (".png", ".svg", ".pdf"))
        refuse_overwrite(plot, file, given.path)
        require_writable(plot)
    with showing_progress(request.run):
        comparison = monitor(require_detecting(rules, "monitor"), file, request.options, every)
        notes = all_notes(comparison)
    document = describe_comparison(comparison) if json else None
    print_result(document, comparison_parts(comparison), notes)
    if plot:
        _save_plot(comparison, plot)
    return comparison.drifted


def _save_plot(comparison: ThenAndNow, path: Path) -> None:
    from matplotlib.figure import Figure

    draw_comparison(comparison, figure := Figure(layout="constrained"))
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)
