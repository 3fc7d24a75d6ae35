"""Greedy forward selection for ridge regression. It is compiled because its many small steps would hold the GIL."""

import math

import numpy as np

from .compilation import entry_point


@entry_point
def run_forward_selection(
    inputs: np.ndarray, targets: np.ndarray, priority: np.ndarray, ridge: float, order: np.ndarray, gains: np.ndarray
) -> None:
    """Write to `order` the first inputs selected, and to `gains` what each remaining input would then explain.

    `inputs` (n_inputs, n_samples) have unit norm, and `targets` is (n_targets, n_samples). `priority` (n_inputs,) is
    added to the gains, and is overwritten.

    Each step adds a column to a Cholesky factor, which removes the selected input's contribution from the inputs'
    covariances with the targets. That column is `inputs` times one direction in sample space, so only the directions
    are stored.
    """
    n_inputs, n_samples = inputs.shape
    directions = np.empty((len(order), n_samples), np.float32)
    column = np.empty(n_inputs, np.float32)
    projections = np.empty(len(order), np.float32)
    variance = np.empty(n_inputs)
    covariances = np.empty((len(targets), n_inputs))
    for target in range(len(targets)):
        np.dot(inputs, targets[target], column)
        for i in range(n_inputs):
            covariances[target, i] = column[i]
    for i in range(n_inputs):
        variance[i] = 1 + ridge
    for step in range(len(order) + 1):
        for i in range(n_inputs):
            gains[i] = 0
        for covariance in covariances:
            for i in range(n_inputs):
                gains[i] += covariance[i] * covariance[i] / variance[i]
        if step == len(order):
            break
        best, best_gain = 0, -np.inf
        for i in range(n_inputs):
            if gains[i] + priority[i] > best_gain:
                best, best_gain = i, gains[i] + priority[i]
        order[step] = best
        priority[best] = -np.inf
        scale = 1 / math.sqrt(variance[best])
        direction = directions[step]
        np.dot(directions[:step], inputs[best], projections[:step])
        for sample in range(n_samples):
            direction[sample] = inputs[best, sample] * scale
        for earlier in range(step):
            projection = np.float32(projections[earlier] * scale)
            for sample in range(n_samples):
                direction[sample] -= projection * directions[earlier, sample]
        np.dot(inputs, direction, column)
        for i in range(n_inputs):
            variance[i] -= column[i] * column[i]
        for covariance in covariances:
            explained = covariance[best] * scale
            for i in range(n_inputs):
                covariance[i] -= column[i] * explained
