"""Finds the stems of IDs that may identify a subject, such as P07 in P07_trial3.wav, and their --group-pattern."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.column_matrix import SAMPLE_ROWS
from ..core.table import Column

MIN_GROUPS = 6  # fewer stems are likelier to be sites or diagnoses
MIN_NAMED_GROUPS = 3  # if the column is named as a subject ID
MIN_IDS_PER_STEM = 1.5
MIN_ID_LEVELS = 12  # more levels than an experimental factor has
MAX_MISSING_IDS = 0.25  # as a proportion of the rows
_MAX_PARTS = 6
_NUMBERED_TRIAL = r"^(.+)[_.\- ][A-Za-z]*\d+$"
_SUFFIX_PATTERNS = {"^(.+).$": 9, "^(.+)..$": 60, "^(.+)...$": 300}  # pattern -> maximum distinct suffixes
_FIELD, _DELIMITER = r"[^\W_]+", r"[\W_]+"
_NUMBERS = re.compile(r"\d+")
_ID_NORMALIZATIONS = [
    (re.compile(r"[.,]0$", re.MULTILINE), ""),
    (re.compile(r"0(?<!\d0)0*(?=\d)"), ""),
    (re.compile(r"[-_. /]+"), " "),
    (re.compile(r" (?:(?<!\d )|(?!\d))"), ""),  # keep a delimiter only between digits
]


class IdStems(NamedTuple):
    """A grouping of IDs by the stem that `pattern` captures."""

    pattern: str
    codes: np.ndarray  # one for each ID
    has_trial_format: bool  # the format of the IDs is sufficient evidence
    has_restarts: bool  # the rest of an ID recurs under other stems, as a trial's number does

    @property
    def n_stems(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def is_balanced(self) -> bool:
        """Whether the stems have similar counts, as subjects do. A dominant stem is more likely a source or batch."""
        return bool(np.bincount(self.codes).max() <= max(3 / self.n_stems, 0.1) * len(self.codes))


def _repeat_pattern(pattern: str, count: int) -> str:
    return pattern * count if count < 2 else f"(?:{pattern}){{{count}}}"


def _iter_stem_patterns(example: str) -> Iterator[str]:
    """Yield candidate stem patterns for IDs like `example`, simplest first."""
    yield _NUMBERED_TRIAL
    yield r"^(\D+)\d"
    for n_preceding in range(min(len(_NUMBERS.findall(example)), _MAX_PARTS)):
        numbers = _repeat_pattern(r"\d+\D+", n_preceding)
        yield rf"^(\D*{numbers}\d+)"
        yield rf"^\D*{numbers}0*(\d+)"
    for n_preceding in range(min(len(re.findall(_FIELD, example)), _MAX_PARTS)):
        fields = _repeat_pattern(_FIELD + _DELIMITER, n_preceding)
        yield f"^({fields}{_FIELD})"
        yield f"^{fields}({_FIELD})"
        yield f"^(.+?){_repeat_pattern(_DELIMITER + _FIELD, n_preceding + 1)}$"
        yield f"^{fields}{_FIELD}{_DELIMITER}(.+)"
    yield r"^(.+?)[A-Z][a-z]*$"


def _split_ids(pattern: str, ids: Sequence[str]) -> tuple[list[str], list[str]] | None:
    """Return the stem and the remainder of each ID, or None unless `pattern` matches all `ids`."""
    compiled, stems, remainders = re.compile(pattern), [], []
    for text in ids:
        if not (match := compiled.search(text)):
            return None
        stems.append(match[1].casefold())
        remainders.append(text[: match.start(1)] + "/" + text[match.end(1) :])
    return stems, remainders


def factorize_stems(pattern: str, ids: Sequence[str]) -> np.ndarray | None:
    """Return a code for the stem of each of `ids`, or None unless `pattern` matches them all."""
    split = _split_ids(pattern, ids)
    return pd.factorize(np.array(split[0], object))[0] if split else None


def _has_trial_format(pattern: str, stems: set[str], remainders: set[str], n_ids: int) -> bool:
    if not MIN_GROUPS <= len(stems) <= n_ids / MIN_IDS_PER_STEM:
        return False
    # Expect a numbered subject prefix and a few shared suffixes. In C01 and P01, the letter is more likely a class.
    is_prefix = all(text.startswith("/") for text in remainders) and all(stem[-1].isdigit() for stem in stems)
    return pattern == _NUMBERED_TRIAL or (is_prefix and len(remainders) <= min(len(stems), n_ids / 3))


def find_stems(ids: Sequence[str]) -> list[IdStems]:
    """Return every different grouping of the distinct `ids` by a stem pattern."""
    groupings: dict[bytes, IdStems] = {}
    for pattern in [*_iter_stem_patterns(ids[0]), *_SUFFIX_PATTERNS]:
        if not (split := _split_ids(pattern, ids)):
            continue
        stems, remainders = set(split[0]), set(split[1])
        # 101, 102, 201, 202 use few suffixes, whereas consecutively numbered subjects use all of them.
        if pattern in _SUFFIX_PATTERNS and len(remainders) > min(_SUFFIX_PATTERNS[pattern], len(ids) / 3):
            continue
        if 1 < len(stems) < len(ids):
            codes = pd.factorize(np.array(split[0], object))[0]
            is_trial = pattern not in _SUFFIX_PATTERNS and _has_trial_format(pattern, stems, remainders, len(ids))
            if (key := codes.tobytes()) not in groupings or (is_trial and not groupings[key].has_trial_format):
                groupings[key] = IdStems(pattern, codes, is_trial, len(remainders) < len(ids))
    return list(groupings.values())


def normalize_ids(ids: Iterable[str]) -> list[str]:
    """Return keys that are equal for variants of one ID, such as P01, p-1 and P1.0.

    The `ids` are processed as one string, which is much faster than one at a time.
    """
    text = "\n".join(ids).casefold()
    for pattern, replacement in _ID_NORMALIZATIONS:
        text = pattern.sub(replacement, text)
    return text.split("\n")


def has_sparse_repeats(integers: np.ndarray) -> bool:
    """Return whether `integers` repeat, although they are spread too thinly for measurements to coincide."""
    distinct = np.unique(present := integers[np.abs(integers) < 1e15]).astype(int)
    if not MIN_ID_LEVELS <= len(distinct) <= len(present) / MIN_IDS_PER_STEM:
        return False
    quartiles = np.quantile(present, [0.25, 0.75])
    return bool(np.ptp(quartiles) > 20 * len(distinct) * np.gcd.reduce(distinct)) and np.mean(distinct % 5 == 0) < 0.5


def has_id_repetition(column: Column) -> bool:
    """Return whether `column` holds integers that repeat in contiguous blocks, cyclically or sparsely."""
    if not column.is_integer:
        return False
    head = column.numbers[:SAMPLE_ROWS]
    sizes = np.unique(head, return_counts=True)[1]
    is_cyclic = len(sizes) >= MIN_ID_LEVELS and np.ptp(sizes) <= 1 and sizes.max() > 1
    is_contiguous = np.count_nonzero(head[1:] != head[:-1]) < len(sizes) < len(head)
    return bool(is_cyclic or is_contiguous) or has_sparse_repeats(column.numbers)
