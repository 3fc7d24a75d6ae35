"""Between-group and within-group prediction of a continuous outcome."""

from dataclasses import replace

import numpy as np

from ..common.arrays import find_first_rows
from ..targets.base import Predictions
from ..validation.dataset import Dataset
from .cluster_variance import average_by_code
from .permutation_statistics import average_by_group

_TOLERANCE = 1e-6  # relative to the outcome's standard deviation


def split_between_within(data: Dataset, predictions: Predictions) -> list[tuple[Dataset, Predictions] | None]:
    """Return a dataset and predictions for the group means, and for the deviations from those means.

    A level at which the outcome does not vary is None.
    """
    groups = data.grouping.subjects
    means = average_by_code(groups, data.target.encode_target())[:, 0]
    predicted_means = average_by_group(predictions.outputs, groups)
    group_data = data.take(find_first_rows(groups))
    between = replace(
        group_data, target=data.target.with_values(means), grouping=replace(group_data.grouping, stimuli=None)
    )
    within = replace(data, target=data.target.with_values(data.target.values - means[groups]))
    predicted_changes = predictions.outputs - predicted_means[:, groups]

    def build_level(level: Dataset, outputs: np.ndarray) -> tuple[Dataset, Predictions] | None:
        if level.target.values.std() > _TOLERANCE * data.target.values.std():
            return level, data.target.head.make_predictions(outputs)
        return None

    return [build_level(between, predicted_means), build_level(within, predicted_changes)]
