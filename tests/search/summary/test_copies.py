import numpy as np
import pytest
from hypothesis import given, settings
from tables import SEEDS, mixed

from sapwood.base.options import ExplainKeywords
from sapwood.search.summary.copies import with_copies
from sapwood.search.summary.grid import Binned
from sapwood.tasks.study import Request, prepare


@settings(max_examples=25)
@given(SEEDS)
def test_copies_keep_the_weight_and_stay_like_the_rows(seed):
    frame, labels = mixed(seed, 300)
    study = prepare(frame, Request.of(labels, {}, ExplainKeywords))
    sample = study.population.sample()
    features = [Binned.of(feature, sample) for feature in study.features]
    taught = with_copies(sample, features, np.random.default_rng(seed))
    assert taught.table.height > sample.table.height
    assert taught.weights.sum() == pytest.approx(300)
    assert 0.5 * labels.sum() < taught.anomalies <= labels.sum() + 1e-6
    for name, own in sample.table.cells.items():
        cells = taught.table.cells[name]
        assert cells[:300].equals(own)
        assert (cells.dtype, cells.min(), cells.max()) == (own.dtype, own.min(), own.max())
        assert cells.has_nulls() == own.has_nulls()
