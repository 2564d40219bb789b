"""Where rules can be exported, and what each export says with its meaning kept."""

from dataclasses import replace

from sapwood.base.errors import require_choice
from sapwood.export.backends import BACKENDS, name_fault, query_fault, sigma_doubt, sigma_fault
from sapwood.export.correlations import siem_fields
from sapwood.export.dialects import DIALECTS
from sapwood.export.siem_names import siem_name
from sapwood.export.sql import sql_fault
from sapwood.rules.condition import Condition, on_window, window_of
from sapwood.rules.window import Window

TARGETS = ("sigma", *BACKENDS, *DIALECTS)


def expresses(target: str, condition: Condition) -> bool:
    """Whether the export selects the rows that the condition does.

    >>> night = Condition("time", "<=", 3, term="hour")
    >>> expresses("sqlite", night), expresses("splunk", night)
    (True, False)
    """
    require_choice("target", target, TARGETS)
    if target in DIALECTS:
        return not sql_fault(condition, target)
    if (window := window_of(condition)) and window.fixed != (target != "sigma"):
        return False
    if target == "sigma":
        return not (sigma_fault(condition) or sigma_doubt(condition))
    if query_fault(target, condition):
        return False
    return not any(name_fault(target, siem_name(field)) for field in siem_fields(condition))


def ignores_case(target: str | None) -> bool:
    """Whether the target's equality does. That of rules, SQL, ES|QL and Kusto minds case."""
    return target in ("sigma", "splunk")


def window_for(target: str | None, window: Window) -> Window | None:
    """The term as the target computes it, or None if it cannot. Splunk and ES|QL use buckets."""
    if target is None:
        return window
    if target not in DIALECTS and not window.statistic.is_count:
        return None  # Sigma has a mean, but only with a whole bound, which no search can promise
    if target in BACKENDS:
        window = replace(window, fixed=True)
    return window if expresses(target, on_window(window, *_any_test(window))) else None


def _any_test(window: Window) -> tuple[str, object]:
    return ("in", True) if window.column.kind == "boolean" else (">=", 2)
