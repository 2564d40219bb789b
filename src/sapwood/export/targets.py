"""Where rules can be exported, and what each export says with its meaning kept."""

from sapwood.base.errors import InputError, require_choice
from sapwood.export.backends import BACKENDS, backend_fault, name_fault, sigma_doubt
from sapwood.export.dialects import DIALECTS
from sapwood.export.sigma_searches import searches
from sapwood.export.sql import check_sql
from sapwood.rules.condition import Condition, lower

TARGETS = ("sigma", *BACKENDS, *DIALECTS)


def expresses(target: str, condition: Condition) -> bool:
    """Whether the export selects the rows that the condition does.

    >>> night = Condition("time", "<=", 3, term="hour")
    >>> expresses("sqlite", night), expresses("splunk", night)
    (True, False)
    """
    require_choice("target", target, TARGETS)
    test = lower(condition)
    try:
        if target in DIALECTS:
            check_sql(condition, target)
            return True
        searches(test)
    except InputError:
        return False
    if target == "sigma":
        return not sigma_doubt(test)
    return not (backend_fault(target, test) or name_fault(target, condition.columns[0]))
