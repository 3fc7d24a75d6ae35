"""The sets of features that --ablate names."""

from ...common.errors import StudyError
from ...tables.core.column_lookup import find_name_matches
from ...tables.roles.schema import StudyTable
from .arms import find_feature_indices
from .settings import Settings

_BY_FILE_KEYWORD = "files"
_MAX_SETS = 100


def _group_features_by_file(table: StudyTable) -> dict[str, list[int]]:
    sets: dict[str, list[int]] = {}
    for index, name in enumerate(table.features):
        if source := table.sources.get(name):
            sets.setdefault(source, []).append(index)
    if not sets:
        raise StudyError(
            f"--ablate {_BY_FILE_KEYWORD} needs files or sheets that hold different features, side by side."
            " Name columns instead, as in --ablate 'gsr_*'."
        )
    return sets


def resolve_ablation_sets(settings: Settings, table: StudyTable) -> dict[str, tuple[int, ...]]:
    """Return the feature indices of each --ablate set, keyed by its patterns or its source file."""
    sets: dict[str, list[int]] = {}
    for patterns in filter(None, settings.ablate):
        name = ",".join(patterns)
        if name.casefold() == _BY_FILE_KEYWORD and not find_name_matches(name, table.columns):
            sets |= _group_features_by_file(table)
        else:
            sets[name] = find_feature_indices("--ablate", patterns, table)
    if len(sets) > _MAX_SETS:
        raise StudyError(f"--ablate takes at most {_MAX_SETS} sets; got {len(sets):,}.")
    for name, indices in sets.items():
        if len(set(indices)) == len(table.features):
            raise StudyError(f"--ablate {name!r} names every feature, so none would be left to predict from.")
    return {name: tuple(sorted(set(indices))) for name, indices in sets.items()}
