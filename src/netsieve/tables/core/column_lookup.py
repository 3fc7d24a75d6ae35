"""Resolves user-supplied column names and patterns to column indices, and writes such patterns."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import groupby, islice, takewhile

from ...common.text_formatting import format_list
from .cell_parsing import normalize_text
from .table_errors import TableError

type ColumnNames = str | float | Iterable[str | float] | None  # one name, several names, or none

_RANGE_DOTS = re.compile(r"(?=\.\.)")
_MAX_RANGE_SPLITS = 20  # more dots belong to a list of ranges
_MAX_SEPARATE_PATTERNS = 3


def to_string_tuple(names: ColumnNames) -> tuple[str, ...]:
    if names is None:
        return ()
    return tuple(map(str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names]))


def normalize_name(name: str) -> str:
    """Return the key under which names that differ only in case, spacing or Unicode form are equal."""
    return normalize_text(name).casefold()


def find_name_matches(name: str, names: Sequence[str]) -> list[int]:
    """Return the index of `name` in `names`, or else the indices of names equal to it but for case and spacing."""
    if name in names:
        return [names.index(name)]
    key = normalize_name(name)
    return [i for i, other in enumerate(names) if normalize_name(other) == key]


def _make_not_found_error(name: str, names: Sequence[str], noun: str = "column") -> TableError:
    originals = {normalize_name(other): other for other in names}
    if close_matches := difflib.get_close_matches(normalize_name(name), originals, n=3):
        suggestions = " or ".join(repr(originals[key]) for key in close_matches)
        return TableError(f"There is no {noun} {name!r}. Did you mean {suggestions}?")
    return TableError(f"There is no {noun} {name!r}. The {noun}s are: {format_list(names, 12)}.")


def find_name_index(name: str, names: Sequence[str], noun: str = "column") -> int:
    """Return the index of the one match for `name` in `names`. Raise TableError if there are none or several."""
    indices = find_name_matches(name, names)
    if len(indices) > 1:
        matches = format_list(names[i] for i in indices)
        raise TableError(f"{name!r} could be {matches}. Write it in the same letter case.")
    if not indices:
        raise _make_not_found_error(name, names, noun)
    return indices[0]


class _PatternExpander:
    """Expands patterns against one list of names. Lookups are by hash, since a list may name thousands of columns."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.exact_indices = {name: index for index, name in enumerate(names)}

    @cached_property
    def keys(self) -> list[str]:
        return list(map(normalize_name, self.names))

    @cached_property
    def key_set(self) -> set[str]:
        return set(self.keys)

    def has_name(self, name: str) -> bool:
        return name in self.exact_indices or normalize_name(name) in self.key_set

    def find_index(self, name: str) -> int:
        return self.exact_indices[name] if name in self.exact_indices else find_name_index(name, self.names)

    def expand(self, pattern: str) -> Iterable[int]:
        if self.has_name(pattern):
            return [self.find_index(pattern)]
        dots = islice(_RANGE_DOTS.finditer(pattern), _MAX_RANGE_SPLITS)
        splits = [(pattern[: match.start()], pattern[match.start() + 2 :]) for match in dots]
        for ends in splits:
            if all(map(self.has_name, ends)):
                first, last = sorted(map(self.find_index, ends))
                return range(first, last + 1)
        if _is_glob(pattern):
            for glob, names in (pattern, self.names), (normalize_name(pattern), self.keys):
                if indices := [index for index, name in enumerate(names) if fnmatchcase(name, glob)]:
                    return indices
        if "," in pattern:
            return [index for part in pattern.split(",") for index in self.expand(part)]
        unknown_ends = (end for ends in splits[:1] for end in ends if not self.has_name(end))
        raise _make_not_found_error(next(unknown_ends, pattern), self.names)


def _is_glob(pattern: str) -> bool:
    return any(character in pattern for character in "*?[")


def expand_patterns(patterns: Iterable[str], names: Sequence[str]) -> list[int]:
    """Return the sorted indices that `patterns` select: names, globs (gsr_*), ranges (first..last) or comma lists."""
    if not (patterns := list(patterns)):
        return []
    expander = _PatternExpander(names)
    return sorted({index for pattern in patterns for index in expander.expand(pattern)})


def _find_common_prefix(texts: set[str]) -> str:
    return "".join(
        first for first, _ in takewhile(lambda pair: pair[0] == pair[1], zip(min(texts), max(texts), strict=False))
    )


def _find_affix_glob(selected: set[str], unselected: set[str]) -> str | None:
    """Return a glob of the prefix or suffix that all `selected` names share, if no `unselected` name has it."""
    prefix = _find_common_prefix(selected)
    suffix = _find_common_prefix({name[::-1] for name in selected})[::-1]
    globs = (f"{prefix}*", f"*{suffix}", f"{prefix}*{suffix}") if not _is_glob(prefix + suffix) else ()
    for glob in globs:
        if all(fnmatchcase(name, glob) for name in selected) and not any(fnmatchcase(n, glob) for n in unselected):
            return glob
    return None


def _iter_ranges(selected: set[str], unselected: set[str], names: Sequence[str]) -> Iterator[str]:
    for is_unselected, run in groupby(names, unselected.__contains__):
        members = [] if is_unselected else [name for name in run if name in selected]
        # R turns "x (ms)" into "x..ms.", which could be split at the wrong dots.
        is_range = len(members) > 2 and ".." not in f".{members[-1]}" and ".." not in f"{members[0]}."
        yield from [f"{members[0]}..{members[-1]}"] if is_range else members


def compress_names(requested: Iterable[str], names: Sequence[str], optional: Collection[str] = ()) -> list[str]:
    """Return few patterns that select the `requested` of `names`. They may also select any that are `optional`."""
    selected = set(requested)
    if len(selected) <= _MAX_SEPARATE_PATTERNS:
        return [name for name in names if name in selected]
    unselected = set(names) - selected - set(optional)
    patterns = list(_iter_ranges(selected, unselected, names))
    if len(patterns) > 1 and (glob := _find_affix_glob(selected, unselected)):
        return [glob]
    if len(patterns) <= _MAX_SEPARATE_PATTERNS:
        return patterns
    with_commas = [pattern for pattern in patterns if "," in pattern]
    return list(filter(None, [",".join(pattern for pattern in patterns if "," not in pattern), *with_commas]))


def expand_to_names(patterns: Iterable[str], names: Sequence[str]) -> list[str]:
    """Return the `names` that `patterns` select, in their order in `names`. See `expand_patterns`."""
    return [names[index] for index in expand_patterns(patterns, names)]


def find_matching_names(requested: Iterable[str], names: Sequence[str]) -> set[str]:
    """Return the `names` that match any of `requested`. Requested names without a match are ignored."""
    return {names[index] for name in requested for index in find_name_matches(name, names)}
