"""Converts `random_state` to a seed, and derives independent seeds from it."""

from numbers import Integral

import numpy as np
from sklearn.utils import check_random_state

from .parameter_validation import validate_range

type RandomStateLike = int | np.random.RandomState | None


def to_seed(random_state: RandomStateLike) -> int:
    """Return `random_state` if it is an integer, or else a seed drawn from it (from NumPy's global state if None)."""
    if isinstance(random_state, Integral):
        validate_range("random_state", random_state, 0, 2**64 - 1, integer=True)
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def resolve_seed(random_state: RandomStateLike, fallback: int) -> int:
    """Return the seed for `random_state`, or `fallback` if it is None."""
    return fallback if random_state is None else to_seed(random_state)


def derive_seeds(seed: int, count: int, *spawn_key: int) -> list[int]:
    """Return `count` independent seeds determined by `seed` and `spawn_key`. A larger `count` only appends seeds."""
    return np.random.SeedSequence(seed, spawn_key=spawn_key).generate_state(count).tolist()


def derive_seed(seed: int, *spawn_key: int) -> int:
    return derive_seeds(seed, 1, *spawn_key)[0]
