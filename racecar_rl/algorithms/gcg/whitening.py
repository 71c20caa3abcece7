"""Gives a network's readings a mean of 0 and the identity as their covariance."""

import numpy as np

from racecar_rl.policy.gcg.network import WHITENING
from racecar_rl.state_dict import StateDict

_LEAST_VARIANCE = 1e-4
"""So that a reading which has hardly varied is not magnified without bound."""


def whiten(weights: StateDict, readings: np.ndarray, history: int, keep_outputs: bool) -> None:
    """Fit the whitening layer to scaled readings [step, reading], in place.

    With `keep_outputs`, the next layer undoes the change, so nothing that it has learned is lost.
    """
    mean = readings.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh((readings - mean).T @ (readings - mean) / len(readings))
    matrix = axes / np.sqrt(np.maximum(variances, _LEAST_VARIANCE)) @ axes.T
    bias = -mean @ matrix
    old_matrix, old_bias = weights[f"{WHITENING}.weight"], weights[f"{WHITENING}.bias"]
    if keep_outputs:
        to_old = np.linalg.solve(matrix, old_matrix)
        rows = weights["encoder.joined.weight"][-history * len(mean) :].reshape(history, len(mean), -1)
        weights["encoder.joined.bias"] += (old_bias - bias @ to_old) @ rows.sum(axis=0)
        rows[...] = to_old @ rows
    old_matrix[...], old_bias[...] = matrix, bias
