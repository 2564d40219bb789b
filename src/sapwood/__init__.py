"""Sapwood explains any anomaly detector's output as short rules.

The names here are the whole public interface. The modules below are free to change.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from sapwood.base.version import VERSION as _VERSION

if _TYPE_CHECKING:
    from sapwood.base.errors import DataWarning, InputError
    from sapwood.expr.condition import Condition
    from sapwood.expr.measures import HeldOut, Stats
    from sapwood.public.estimator import SaplingRuleClassifier
    from sapwood.public.explainer import Explainer
    from sapwood.public.explanation import Explanation
    from sapwood.public.forest import Forest
    from sapwood.public.functions import explain, grow_forest, summarize
    from sapwood.public.reason import Reason
    from sapwood.public.rule import Rule
    from sapwood.public.ruleset import RuleSet, load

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
    "explain",
    "grow_forest",
    "load",
    "summarize",
]

# Names load on first use: Numba and scikit-learn take a second, which `--help` should not pay.
_HOMES = {
    "Condition": "expr.condition",
    "DataWarning": "base.errors",
    "HeldOut": "expr.measures",
    "InputError": "base.errors",
    "SaplingRuleClassifier": "public.estimator",
    "Stats": "expr.measures",
    "load": "public.ruleset",
    **dict.fromkeys(("explain", "grow_forest", "summarize"), "public.functions"),
}

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'sapwood' has no attribute {name!r}")
        home = _HOMES.get(name, f"public.{name.lower()}")
        return getattr(_import_module(f"sapwood.{home}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
