"""`allow_list`, for tuning a noisy detector."""

from typing import Any, Unpack

from sapwood.allow.allowing import find_allow_list, require_labels
from sapwood.api.ruleset import RuleSet, public_rules
from sapwood.base.options import AllowOptions, resolve, with_options
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.report.terminal.progress import showing_progress


@with_options
def allow_list(data: Any, labels: Any = None, **options: Unpack[AllowOptions]) -> RuleSet:
    """Rules for the alerts that are safe to suppress.

    Each row of `data` is an alert, and `labels` or `flag` marks the true anomalies. The rules say
    what the false alerts are, with positive tests only, so that anything new still alerts.
    `predict` is true for the alerts to suppress, and a recall is a share of anomalies hidden.
    """
    request = Request(require_labels(resolve(options, labels)))
    with showing_progress(request.run):
        return public_rules(find_allow_list(prepare(data, request))[0])
