"""Group leakage detection: one subject under several IDs, which would put it in both training and test folds."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...common.arrays import find_first_rows
from ...common.diagnostics import Diagnostic, Resolution
from ...common.shell_quoting import format_options
from ...common.text_formatting import format_list
from ..core.code_relations import count_distinct_pairs, is_nested_in
from ..core.column_name_patterns import (
    ID_CATEGORIES,
    NameCategory,
    classify_name,
    is_bare_id_name,
    is_location_name,
    is_stimulus_name,
)
from ..core.factor_levels import FactorLevels
from ..core.table import Column, Table
from ..heuristics import id_patterns
from ..heuristics.id_patterns import (
    MAX_MISSING_IDS,
    MIN_GROUPS,
    MIN_ID_LEVELS,
    MIN_IDS_PER_STEM,
    MIN_NAMED_GROUPS,
    IdStems,
    find_stems,
)
from ..heuristics.role_inference import has_mixed_traits, has_unique_subject_ids
from . import nearest_neighbor_test
from .nearest_neighbor_test import NeighborTestResult, run_neighbor_test

_MIN_TESTED_SUBJECTS = 4
_MIN_SHARED_STEM_PROPORTION = 2 / 3
_MIN_WAVE_MATCH_RATE = 0.8
_SITE_AND_NUMBER = re.compile(r"(?:^|[\W_])\d+[\W_]\d+$")
_EDGE_COLUMN_COUNT = 15  # ID columns are usually among the first or last


class GroupLeak(NamedTuple):
    """Evidence that rows in different groups belong to the same subject."""

    column: str
    pattern: str | None
    evidence: str
    has_flag_fix: bool = True  # False if no flag resolves it, so the table must be corrected
    may_be_cluster: bool = False  # only the rows' resemblance speaks for it, as it would for a site or a family


@dataclass(frozen=True)
class GroupedRows:
    """The rows of a study, with their groups, labels and feature values."""

    table: Table
    group: Column | None
    groups: FactorLevels
    labels: np.ndarray
    features: Sequence[str]
    values: np.ndarray  # (n_rows, n_features)

    @property
    def has_subject_column(self) -> bool:
        category = classify_name(self.group.name) if self.group else None
        return category in (NameCategory.SUBJECT, NameCategory.PERSONAL_NAME)

    @cached_property
    def has_unique_subjects(self) -> bool:
        """Whether a column that is named as a subject's ID differs in every row, which outranks any resemblance."""
        return self.group is None and has_unique_subject_ids(self.table)

    def test_neighbors(self, rows: np.ndarray, candidates: list[np.ndarray], excluded: str) -> list[NeighborTestResult]:
        """Run the nearest-neighbor test on `rows` for each code array in `candidates`, without the feature `excluded`.

        Rows in the same group are not compared.
        """
        sampled = nearest_neighbor_test.sample_column_indices(len(self.features))
        columns = np.array([index for index in sampled if self.features[index] != excluded], int)
        labels, groups = self.labels[rows], self.groups.codes[rows]
        ranks = nearest_neighbor_test.compute_class_centered_ranks(self.values[np.ix_(rows, columns)], labels)
        distances = nearest_neighbor_test.compute_squared_distances(ranks)
        distances[groups[:, None] == groups] = np.inf
        return [run_neighbor_test(distances, codes[:, None] == codes, labels) for codes in candidates]

    def sample_distinct_rows(self, codes: np.ndarray) -> np.ndarray:
        """Return a sample of row indices, with at most one row for each pair of code and group."""
        first = find_first_rows(pd.factorize(self.groups.codes * (codes.max() + 2) + codes + 1)[0])
        first = first[codes[first] >= 0]
        return first[nearest_neighbor_test.sample_row_indices(len(first))]


def _describe_test_result(result: NeighborTestResult) -> str:
    observed, expected = f"{result.match_rate:.0%}", f"{result.chance_rate:.0%}"
    return f"A row's most similar row is that participant's {observed} of the time, where chance is {expected}"


def _find_stem_leak(rows: GroupedRows, column: Column, trust_pattern: bool) -> GroupLeak | None:
    """Return a leak if `column` holds trial or session IDs whose stem identifies the subject."""
    sample = find_first_rows(rows.groups.codes)
    sample = sample[~column.missing_mask[sample]]
    if len(sample) < 2 * _MIN_TESTED_SUBJECTS:
        return None
    sample = np.sort(sample)[nearest_neighbor_test.sample_row_indices(len(sample))]
    id_codes, ids = pd.factorize(column.take(sample).get_raw_text())
    candidates = [stems for stems in find_stems(ids.tolist()) if stems.n_stems >= _MIN_TESTED_SUBJECTS]
    candidates = [stems for stems in candidates if stems.is_balanced or stems.has_trial_format]
    # In a subject ID such as 07-301-1001, the last number runs on through the sites.
    if classify_name(column.name) is NameCategory.SUBJECT and _SITE_AND_NUMBER.search(ids[0]):
        candidates = [stems for stems in candidates if stems.has_restarts]
    if not candidates:
        return None
    results = rows.test_neighbors(sample, [stems.codes[id_codes] for stems in candidates], column.name)
    best_rate = max(result.match_rate for result in results)

    def get_priority(stems: IdStems, result: NeighborTestResult) -> tuple[bool, bool, bool, float]:
        # If numbering restarts in each class, the number alone fits nearly as well as the full ID.
        is_near_best = result.match_rate >= 0.9 * best_rate
        separates_classes = is_near_best and is_nested_in(stems.codes[id_codes], rows.labels[sample])
        # A stem that ends at a delimiter outranks a fixed-width one, which would split "7_9" from "7_10".
        is_delimited = is_near_best and stems.has_trial_format
        return result.is_significant, result.is_significant and separates_classes, is_delimited, result.excess

    pairs = zip(candidates, results, strict=True)
    for stems, result in sorted(pairs, key=lambda pair: get_priority(*pair), reverse=True):
        # A few leading digits, as in 101 to 437, more often number the waves of recruitment.
        is_wave = stems.n_stems < MIN_GROUPS and column.is_numeric and result.match_rate < _MIN_WAVE_MATCH_RATE
        is_accepted = (result.is_significant and not is_wave) or (trust_pattern and stems.has_trial_format)
        if is_accepted and (leak := _verify_stems(rows, column, ids, stems, result)):
            return leak
    return None


def _verify_stems(
    rows: GroupedRows, column: Column, ids: np.ndarray, stems: IdStems, result: NeighborTestResult
) -> GroupLeak | None:
    """Return a leak if `stems`, detected in the sampled `ids`, partition all of `column` into subjects."""
    # Some IDs that were not sampled may not fit the pattern.
    present = ~column.missing_mask
    codes = id_patterns.factorize_stems(stems.pattern, column.get_raw_text()[present].tolist())
    if codes is None:
        ids_per_stem = np.bincount(stems.codes)
    else:
        groups = rows.groups.codes[present]
        if not is_nested_in(groups, codes):
            return None  # the stems split the groups, as a stimulus does
        row_codes = np.full(len(present), -1)
        row_codes[present] = codes
        if has_mixed_traits(rows.table, row_codes):
            return None  # the stems are sites or families
        ids_per_stem = np.bincount(codes[find_first_rows(groups)])
    # If only a few subjects have several IDs, require a high match rate.
    is_common = ids_per_stem[ids_per_stem > 1].sum() >= _MIN_SHARED_STEM_PROPORTION * ids_per_stem.sum()
    if not (is_common or (result.is_significant and result.match_rate >= 0.5)):
        return None
    examples = ids[stems.codes == np.bincount(stems.codes).argmax()]
    evidence = f"seems to name trials of {len(ids_per_stem):,} participants, such as {format_list(examples, 3)}"
    if result.is_significant:
        evidence += f". {_describe_test_result(result)}"
    return GroupLeak(column.name, stems.pattern, evidence, codes is not None)


def _has_subject_layout(column: Column, category: NameCategory) -> bool:
    if column.missing_mask.mean() > MAX_MISSING_IDS:
        return False
    sizes = np.bincount(column.codes + 1)[1:]
    is_contiguous = np.count_nonzero(np.diff(column.codes)) < len(sizes)
    is_numbered = category in (NameCategory.ID, NameCategory.SERIAL, NameCategory.NUMBERED)
    is_balanced = category is NameCategory.UNKNOWN and sizes.min() == sizes.max()
    is_sparse = column.is_integer and id_patterns.has_sparse_repeats(column.numbers)
    has_many_levels = len(sizes) >= MIN_ID_LEVELS and (column.kind == "text" or is_numbered or is_balanced or is_sparse)
    if is_location_name(column.name):  # a hospital's patient number, rather than the hospital
        return has_many_levels and is_numbered
    return len(sizes) >= MIN_GROUPS and bool(is_contiguous or has_many_levels)


def _find_column_leak(rows: GroupedRows, column: Column, category: NameCategory) -> GroupLeak | None:
    """Return a leak if `column` identifies subjects and its values repeat across groups."""
    present, n_ids = ~column.missing_mask, column.n_distinct
    codes, groups = column.codes[present], rows.groups.codes[present]
    if is_stimulus_name(column.name) or n_ids < MIN_NAMED_GROUPS:
        return None
    if (n_cells := count_distinct_pairs(codes, groups)) == n_ids:
        return None
    merges_groups = n_cells == len(np.unique(groups))
    is_coarser = n_ids <= n_cells / MIN_IDS_PER_STEM
    has_subject_name = {
        NameCategory.SUBJECT: True,
        NameCategory.ID: (n_ids >= MIN_GROUPS and not is_location_name(column.name)) or column.name.lower() == "id",
        NameCategory.PERSONAL_NAME: is_coarser,  # two subjects may share a name
    }.get(category, False)
    evidence = f"seems to name {n_ids:,} participants, since its values repeat"
    outranks_group = rows.group is None or (category is NameCategory.SUBJECT and not rows.has_subject_column)
    if has_subject_name and merges_groups and outranks_group:
        is_other_id = category is NameCategory.ID and not is_bare_id_name(column.name)
        if is_other_id and (rows.has_unique_subjects or has_mixed_traits(rows.table, column.codes)):
            return None  # the ID of a family or a plate
        return GroupLeak(column.name, None, evidence)
    is_candidate = merges_groups and is_coarser and not (rows.has_subject_column or rows.has_unique_subjects)
    is_candidate = (
        is_candidate and _has_subject_layout(column, category) and not has_mixed_traits(rows.table, column.codes)
    )
    if category is NameCategory.SUBJECT or is_candidate:
        sample = rows.sample_distinct_rows(column.codes)
        (result,) = rows.test_neighbors(sample, [column.codes[sample]], column.name)
        if result.is_significant:
            may_be_cluster = category is not NameCategory.SUBJECT and column is not rows.table.columns[0]
            return GroupLeak(column.name, None, f"{evidence}. {_describe_test_result(result)}", True, may_be_cluster)
    return None


def _iter_candidate_columns(rows: GroupedRows, skipped: Collection[str]) -> Iterator[tuple[Column, NameCategory]]:
    """Yield the columns that may identify subjects, with their name categories. Subject-like names come first."""
    columns = rows.table.columns
    edge_columns = {*columns[:_EDGE_COLUMN_COUNT], *columns[-_EDGE_COLUMN_COUNT:]}
    deferred = []
    for column in columns:
        category = classify_name(column.name)
        if (category is NameCategory.UNKNOWN and column not in edge_columns) or column.name in skipped:
            continue
        if category is NameCategory.SUBJECT:
            yield column, category
        elif category not in (NameCategory.MEASUREMENT, NameCategory.DATE, NameCategory.TIME):
            deferred.append((column, category))
    for column, category in deferred:
        if column.kind == "text" or category is not NameCategory.UNKNOWN or id_patterns.has_id_repetition(column):
            yield column, category


def _find_group_leak(rows: GroupedRows, skipped: Collection[str]) -> GroupLeak | None:
    if rows.group is not None:
        # Trust the ID pattern alone only if each group is one row and the IDs were not shortened.
        trust_pattern = len(rows.labels) == len(rows.groups.names) >= rows.group.n_distinct
        if leak := _find_stem_leak(rows, rows.group, trust_pattern):
            return leak
    for column, category in _iter_candidate_columns(rows, skipped):
        if leak := _find_column_leak(rows, column, category):
            return leak
        may_be_id = column.kind == "text" or category in ID_CATEGORIES
        if is_location_name(column.name) or is_stimulus_name(column.name):
            may_be_id &= 2 * column.n_distinct > len(rows.labels)
        is_outranked = rows.has_subject_column or (rows.has_unique_subjects and category is not NameCategory.SUBJECT)
        if may_be_id and not is_outranked and column.n_distinct >= 2 * _MIN_TESTED_SUBJECTS:
            trust_pattern = rows.group is None and category in ID_CATEGORIES
            if leak := _find_stem_leak(rows, column, trust_pattern):
                return leak
    return None


def check_groups(rows: GroupedRows, skipped: Collection[str]) -> list[Diagnostic]:
    """Return a diagnostic if a participant has several IDs. The `skipped` columns have other roles or are allowed."""
    if (leak := _find_group_leak(rows, skipped)) is None:
        return []
    message = (
        f"Column {leak.column!r} {leak.evidence}. Testing on a participant who was also trained on inflates the score."
    )
    override = {"allow": [rows.group.name if rows.group else leak.column]}
    if rows.group is None and classify_name(leak.column) is not NameCategory.UNKNOWN:
        override["drop"] = [leak.column]
    if not leak.has_flag_fix:
        advice = (
            f"Correct the table, so that each participant has one ID. Or, if they differ: {format_options(override)}"
        )
        return [Diagnostic("group_leakage", f"{message} {advice}", [leak.column])]
    resolutions = [
        Resolution("Keep each participant's rows together", {"group": leak.column, "group_pattern": leak.pattern}),
        Resolution(
            "Declare that they are different participants"
            + (", and leave the column out" if "drop" in override else ""),
            override,
        ),
    ]
    if leak.may_be_cluster:
        resolutions.insert(1, Resolution("Take it as a site, a family or a litter", {"nested_in": leak.column}))
    return [
        Diagnostic("clustered_rows" if leak.may_be_cluster else "group_leakage", message, [leak.column], resolutions)
    ]
