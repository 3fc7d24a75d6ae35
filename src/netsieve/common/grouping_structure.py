"""Which rows share a subject, a stimulus or a cluster of subjects, and what each of those means for an analysis."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from .arrays import find_first_rows, find_nonconstant_units, renumber_codes

# How clusters enter an analysis.
#   units:  they are compared with each other, as litters are, and within themselves where the outcome varies.
#   blocks: subjects are compared only within them.
#   sites:  as blocks, and the score is averaged over them.
type ClusterRole = Literal["units", "blocks", "sites"]

MAX_FIXED_CLUSTERS = 10  # so few cannot estimate a variance, so inference is conditional on them
_MAX_UNCOMPARED_CLUSTERS = 20


@dataclass(frozen=True)
class GroupingStructure:
    """Integer codes, each (n_rows,). Clusters contain whole subjects, and stimuli cross them."""

    subjects: np.ndarray  # without a group column, only duplicate rows share a code
    stimuli: np.ndarray | None = None
    clusters: np.ndarray | None = None
    cluster_role: ClusterRole | None = None
    has_subject_ids: bool = True
    duplicates: np.ndarray | None = None  # set if rows have copies in other clusters

    def take(self, rows: np.ndarray) -> Self:
        stimuli = None if self.stimuli is None else self.stimuli[rows]
        clusters = None if self.clusters is None else self.clusters[rows]
        duplicates = None if self.duplicates is None else self.duplicates[rows]
        return type(self)(self.subjects[rows], stimuli, clusters, self.cluster_role, self.has_subject_ids, duplicates)

    def renumber(self) -> Self:
        """Return a copy whose codes run from 0 without gaps."""
        stimuli = None if self.stimuli is None else renumber_codes(self.stimuli)
        clusters = None if self.clusters is None else renumber_codes(self.clusters)
        return replace(self, subjects=renumber_codes(self.subjects), stimuli=stimuli, clusters=clusters)

    def with_clusters(self, clusters: np.ndarray, outcomes: np.ndarray, is_named_as_site: bool = False) -> Self:
        """Return a copy whose subjects are nested in `clusters`. `outcomes` holds each row's outcome code."""
        role = _choose_cluster_role(outcomes, self.subjects, clusters, is_named_as_site)
        return replace(self, clusters=clusters, cluster_role=role)

    def merge_clusters(self) -> Self:
        """Return the structure in which each cluster is one subject."""
        return type(self)(self.held_out_units, self.stimuli)

    @cached_property
    def cluster_count(self) -> int:
        return 0 if self.clusters is None else len(np.unique(self.clusters))

    @property
    def has_repeated_rows(self) -> bool:
        return self.has_subject_ids and self.subjects.max() + 1 < len(self.subjects)

    @property
    def held_out_units(self) -> np.ndarray:
        """The units that no fold divides."""
        return self.subjects if self.clusters is None else self.clusters

    @property
    def compared_units(self) -> np.ndarray:
        """The units between which, or within which, a test compares outcomes."""
        return self.held_out_units if self.cluster_role == "units" else self.subjects

    @property
    def has_random_clusters(self) -> bool:
        """Whether the clusters count as a sample, so that standard errors come from their variation."""
        return self.cluster_role == "units" or self.cluster_count > MAX_FIXED_CLUSTERS

    @property
    def independent_units(self) -> np.ndarray:
        """The units by which standard errors are clustered."""
        return self.held_out_units if self.has_random_clusters else self.subjects

    @property
    def blocks(self) -> np.ndarray | None:
        """The clusters, if no test may compare them with each other."""
        return None if self.cluster_role == "units" else self.clusters

    @property
    def sites(self) -> np.ndarray | None:
        """The clusters, if a score is averaged over them."""
        return self.clusters if self.cluster_role == "sites" else None


def _choose_cluster_role(
    outcomes: np.ndarray, subjects: np.ndarray, clusters: np.ndarray, is_named_as_site: bool
) -> ClusterRole:
    """Return the role of `clusters`, given each row's outcome code. No permutation of the design changes it."""
    cluster_count, subject_rows = clusters.max() + 1, find_first_rows(subjects)
    is_varying = find_nonconstant_units(outcomes, clusters)[clusters]
    if is_varying[subject_rows].mean() < 0.5 or len(np.unique(clusters[is_varying])) < 2:
        return "units"
    # A site's case mix and its devices often go together, which would pass for an effect between sites.
    if cluster_count <= _MAX_UNCOMPARED_CLUSTERS or is_named_as_site:
        return "sites"
    return "blocks" if find_nonconstant_units(outcomes, subjects).any() else "units"
