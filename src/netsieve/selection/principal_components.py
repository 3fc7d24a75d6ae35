"""Principal component analysis, with a faster solver for large matrices."""

import numpy as np
from sklearn.decomposition import PCA

_RANK_TOLERANCE = 1e-5  # relative to the largest singular value; inputs are float32
_MAX_EXACT_SIZE = 500  # the number of rows or inputs up to which scikit-learn's solver is exact
_N_OVERSAMPLES = 6
_N_POWER_ITERATIONS = 5


def _find_leading_subspace(matrix: np.ndarray, n_vectors: int) -> np.ndarray:
    """Return an orthonormal basis of the `n_vectors` leading left singular vectors of `matrix`.

    It is exact for up to `_MAX_EXACT_SIZE` rows, and otherwise found as by scikit-learn's randomised solver.
    """
    if len(matrix) <= _MAX_EXACT_SIZE:
        return np.linalg.eigh(matrix @ matrix.T)[1][:, -n_vectors:]
    basis = np.random.default_rng(0).standard_normal((len(matrix), n_vectors), np.float32)
    for _ in range(_N_POWER_ITERATIONS):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    return basis


def _compute_truncated_svd(centred: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal axes and singular values of `centred`, solving along its shorter dimension.

    Only the subspace is computed in float32, so small singular values keep their precision.
    """
    is_wide = centred.shape[0] > centred.shape[1]
    matrix = centred.T if is_wide else centred
    basis = _find_leading_subspace(matrix, min(n_components + _N_OVERSAMPLES, len(matrix)))
    projected = (basis.T @ matrix).astype(np.float64)
    variances, rotation = np.linalg.eigh(projected @ projected.T)
    variances, rotation = variances[::-1][:n_components], rotation[:, ::-1][:, :n_components]
    directions = rotation.T @ (projected if is_wide else basis.T)
    norms = np.linalg.norm(directions, axis=1, keepdims=True)
    return directions / np.maximum(norms, np.finfo(float).tiny), np.sqrt(np.maximum(variances, 0))


def compute_principal_components(inputs: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return up to `n_components` principal axes of `inputs` (n_inputs, n_samples), its mean, and the scores."""
    n_components = min(n_components, *inputs.shape)
    if max(inputs.shape) <= _MAX_EXACT_SIZE:
        X = inputs.T.astype(np.float64)
        pca = PCA(n_components).fit(X)
        mean, centred = pca.mean_, (X - pca.mean_).T
        directions, singular_values = pca.components_, pca.singular_values_
    else:
        mean = inputs.mean(axis=1)
        centred = inputs - mean[:, None]
        directions, singular_values = _compute_truncated_svd(centred, n_components)
    directions = directions[singular_values > _RANK_TOLERANCE * singular_values[0]]
    return directions, mean, (directions.astype(centred.dtype) @ centred).T.astype(np.float64)
