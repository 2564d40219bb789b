"""The alerts in the headline are counted on all the rows."""

import numpy as np
import polars as pl

from sapwood import Condition, Rule
from sapwood.base.options import resolve
from sapwood.engines.population import MOST_FALSE_ALARMS
from sapwood.prepare.request import Request
from sapwood.prepare.study import prepare
from sapwood.summary.alerting import fitted_alerts


def test_there_can_be_more_false_alerts_than_a_sample_of_false_alarms_holds():
    days, addresses = 30, 1_000
    day, address = np.divmod(np.arange(days * addresses), addresses)
    rows = {
        "time": pl.from_epoch(pl.Series(1_700_006_400 + 86_400 * day + address)),
        "ip": [f"10.0.{n // 256}.{n % 256}" for n in address],
        "size": 1.0 + day % 7,
        "label": address < 10,
    }
    study = prepare(rows, Request(resolve({"per": "ip"}, "label")))
    alerts = fitted_alerts([Rule([Condition("size", ">", 0)])], study)
    assert (alerts.incidents, alerts.caught, alerts.false) == (300, 300, 29_700)
    assert alerts.false > MOST_FALSE_ALARMS
