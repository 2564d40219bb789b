"""How far a number is from what the numbers that it depends on predict."""

import numpy as np
from threadpoolctl import threadpool_limits

from sapwood.base.arrays import Floats, Ints
from sapwood.reasons.reference import FAR, Reference

_RIDGE = 1e-3  # since some columns are exact sums of others


class Residuals:
    def __init__(self, reference: Reference, pairs: Ints) -> None:
        numeric = pairs[~reference.categorical[pairs].any(axis=1)]
        self._reference, self._features = reference, np.unique(numeric)
        scores = self._scores(reference.values.T)
        with threadpool_limits(1):
            covariance = scores.T @ scores / len(scores)
            precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance)))
        self._weights = precision / np.sqrt(np.diag(precision))

    def squares(self, rows: Floats) -> Floats:
        """[row, feature], in units of each residual's own spread."""
        squares = np.zeros(rows.shape)
        squares[:, self._features] = np.einsum("ij,jk", self._scores(rows), self._weights) ** 2
        return squares

    def _scores(self, rows: Floats) -> Floats:
        scores = self._reference.scaled(rows)[:, self._features]
        return np.where(np.abs(scores) < FAR, scores, 0)
