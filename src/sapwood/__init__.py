"""Sapwood explains any anomaly detector's output as short rules.

The names here are the whole public interface. The modules below are free to change.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from sapwood.base.version import VERSION as _VERSION

if _TYPE_CHECKING:
    from sapwood.api import Explainer, Explanation, explain, grow_forest, summarize
    from sapwood.base.errors import InputError
    from sapwood.estimator import SaplingRuleClassifier
    from sapwood.rules.condition import Condition
    from sapwood.rules.measures import HeldOut, Stats
    from sapwood.rules.rule import Rule
    from sapwood.rules.ruleset import RuleSet, load
    from sapwood.search.forest.forest import Forest
    from sapwood.search.reasons.reason import Reason

__version__ = _VERSION

__all__ = [
    "Condition",
    "Explainer",
    "Explanation",
    "Forest",
    "HeldOut",
    "InputError",
    "Reason",
    "Rule",
    "RuleSet",
    "SaplingRuleClassifier",
    "Stats",
    "explain",
    "grow_forest",
    "load",
    "summarize",
]

# Names load on first use: Numba and scikit-learn take a second, which `--help` should not pay.
_HOMES = {
    "Condition": "rules.condition",
    "Forest": "search.forest.forest",
    "HeldOut": "rules.measures",
    "InputError": "base.errors",
    "Reason": "search.reasons.reason",
    "Rule": "rules.rule",
    "RuleSet": "rules.ruleset",
    "SaplingRuleClassifier": "estimator",
    "Stats": "rules.measures",
    "load": "rules.ruleset",
}

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sapwood' has no attribute {name!r}")
        return getattr(_import_module(f"sapwood.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
