"""A metric that is computed within each site and then averaged. A pooled score would reward knowing the case mix."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .base import ClusterStructure, Metric, MetricInfo, Predictions, Target, find_varying_units


class _Site(NamedTuple):
    rows: np.ndarray
    target: Target
    weight: float  # the weights of all sites sum to 1


@dataclass(frozen=True)
class SiteAverage:
    """The weighted mean of `metric` over the sites within which the outcome varies. `sites` has each row's code."""

    metric: Metric
    sites: np.ndarray

    @property
    def info(self) -> MetricInfo:
        return self.metric.info

    def _split_target(self, target: Target) -> list[_Site]:
        site_rows = [
            np.flatnonzero(self.sites == code) for code in np.flatnonzero(find_varying_units(target, self.sites))
        ]
        targets = list(map(target.take, site_rows))
        weights = np.array(list(map(self.metric.compute_site_weight, targets)))
        return list(map(_Site, site_rows, targets, weights / weights.sum(), strict=True))

    def score(self, target: Target, predictions: Predictions) -> np.ndarray:
        sites = self._split_target(target)
        scores = [self.metric.score(site.target, predictions.select_rows(site.rows)) for site in sites]
        mean = np.tensordot([site.weight for site in sites], scores, 1)
        return np.minimum(mean, self.info.bounds[1])  # the weights may sum to just over 1

    def compute_row_values(self, target: Target, predictions: Predictions) -> np.ndarray:
        values = np.zeros(predictions.predicted_values.shape)
        for site in self._split_target(target):
            values[..., site.rows] = self.metric.compute_row_values(site.target, predictions.select_rows(site.rows))
        return values

    def compute_row_weights(self, target: Target) -> np.ndarray:
        weights = np.zeros(len(target))
        for site in self._split_target(target):
            weights[site.rows] = site.weight * self.metric.compute_row_weights(site.target)
        return weights

    def compute_influences(self, target: Target, predictions: Predictions) -> np.ndarray:
        """Return each site's influences, plus its deviation from the mean, which a variance between sites needs."""
        influences, mean = np.zeros(len(target)), self.score(target, predictions).mean()
        for site in self._split_target(target):
            site_predictions = predictions.select_rows(site.rows)
            deviation = self.metric.score(site.target, site_predictions).mean() - mean
            within = self.metric.compute_influences(site.target, site_predictions)
            influences[site.rows] = site.weight * (within + deviation * self.metric.compute_row_weights(site.target))
        return influences

    def compute_site_weight(self, target: Target) -> float:
        return self.metric.compute_site_weight(target)

    def compute_chance_score(self, target: Target) -> float:
        """Return the score of a constant prediction for each site, which is higher if a site lacks a class."""
        outputs = np.zeros(target.encode_target().shape)
        for site in self._split_target(target):
            outputs[site.rows] = site.target.encode_target().mean(axis=0)
        return round(float(self.score(target, target.head.make_predictions(outputs))), 12) + 0.0

    def compute_interval(self, score: float, error: float, quantile: float) -> tuple[float, float]:
        return self.metric.compute_interval(score, error, quantile)

    def compute_min_margin(self, target: Target, score: float) -> float:
        return self.metric.compute_min_margin(target, score)

    def count_effective_cases(self, target: Target, clusters: ClusterStructure) -> float:
        return self.metric.count_effective_cases(target, clusters)

    def compute_narrowest_interval(self, score: float, n_cases: float) -> tuple[float, float]:
        return self.metric.compute_narrowest_interval(score, n_cases)
