"""Where rules can be exported, and what each export says with its meaning kept."""

from sapwood.base.errors import InputError, require_choice
from sapwood.export.dialects import DIALECTS
from sapwood.export.sigma import _searches
from sapwood.export.sql import rule_sql
from sapwood.expr.condition import Condition, lower

TARGETS = ("sigma", "splunk", "esql", "kusto", *DIALECTS)


def expresses(target: str, condition: Condition) -> bool:
    """Whether the export selects the rows that the condition does."""
    require_choice("target", target, TARGETS)
    try:
        rule_sql([condition], target) if target in DIALECTS else _searches(lower(condition))
    except InputError:
        return False
    return target in DIALECTS or condition.term != "hour"
