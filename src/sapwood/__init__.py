"""Sapwood explains any anomaly detector's output as short rules.

The names here are the whole public interface. The modules below are free to change.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from sapwood.base.version import VERSION as _VERSION

if _TYPE_CHECKING:
    from sapwood.api.allow import allow_list
    from sapwood.api.estimator import SaplingRuleClassifier
    from sapwood.api.explainer import Explainer
    from sapwood.api.explanation import Explanation
    from sapwood.api.forest import Forest
    from sapwood.api.functions import explain, grow_forest, summarize
    from sapwood.api.reason import Reason
    from sapwood.api.rule import Rule
    from sapwood.api.ruleset import RuleSet, load
    from sapwood.base.errors import DataWarning, InputError
    from sapwood.rules.condition import Condition
    from sapwood.rules.measures import HeldOut, Stats

__version__ = _VERSION

__all__ = [
    "Condition",
    "DataWarning",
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
    "allow_list",
    "explain",
    "grow_forest",
    "load",
    "summarize",
]

# Names load on first use: Numba and scikit-learn take a second, which `--help` should not pay.
_HOMES = {
    "Condition": "rules.condition",
    "DataWarning": "base.errors",
    "HeldOut": "rules.measures",
    "InputError": "base.errors",
    "SaplingRuleClassifier": "api.estimator",
    "Stats": "rules.measures",
    "allow_list": "api.allow",
    "load": "api.ruleset",
    **dict.fromkeys(("explain", "grow_forest", "summarize"), "api.functions"),
}

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sapwood' has no attribute {name!r}")
        home = _HOMES.get(name, f"api.{name.lower()}")
        return getattr(_import_module(f"sapwood.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
