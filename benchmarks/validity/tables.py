"""Simulated tables for the simulations that run through the public interface."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_FEATURE_COUNT, _TRUE_FEATURE_COUNT = 12, 3


class TableDesign(NamedTuple):
    task: str
    participant_count: int
    rows_per_participant: int
    effect: float  # Cohen's d of the true features' sum, or its slope against noise of SD 1

    def with_size(self, participant_count):
        return self._replace(participant_count=participant_count)


def simulate_table(design, rng):
    """Each participant has one outcome `y`. With several rows, a third of each feature's variance is within them."""
    participants = np.repeat(np.arange(design.participant_count), design.rows_per_participant)
    traits = rng.normal(size=(design.participant_count, _FEATURE_COUNT))
    if design.task == "classes":
        outcomes = rng.permutation(design.participant_count) % 2
        traits[:, :_TRUE_FEATURE_COUNT] += design.effect * outcomes[:, None] / np.sqrt(_TRUE_FEATURE_COUNT)
    else:
        signal = traits[:, :_TRUE_FEATURE_COUNT].sum(axis=1) / np.sqrt(_TRUE_FEATURE_COUNT)
        outcomes = design.effect * signal + rng.normal(size=design.participant_count)
    noise_sd = np.sqrt(0.5) * (design.rows_per_participant > 1)
    values = traits[participants] + noise_sd * rng.normal(size=(len(participants), _FEATURE_COUNT))
    ids = [f"P{participant}" for participant in participants]
    return pd.DataFrame(values).add_prefix("x").assign(participant=ids, y=outcomes[participants])
