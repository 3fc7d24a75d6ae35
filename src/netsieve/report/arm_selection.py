"""Selection of the arms that figures show."""

from ..results import Arm, StudyResults

_MAX_ARMS = 12
_DEFAULT_HIDDEN_UNITS = 5


def select_main_arms(results: StudyResults) -> list[Arm]:
    """Return the arms to plot.

    With more than `_MAX_ARMS`, these are the headline and, for each selector and model, the arm whose size is closest
    to `_DEFAULT_HIDDEN_UNITS`.
    """
    if len(results.arms) <= _MAX_ARMS:
        return results.arms
    families = group_arms(results).values()
    closest = [min(arms, key=lambda arm: abs(arm.hidden - _DEFAULT_HIDDEN_UNITS)) for arms in families]
    return [results.headline, *(arm for arm in closest if arm is not results.headline)]


def select_search_arms(results: StudyResults) -> list[Arm]:
    return [arm for arm in select_main_arms(results) if arm.is_search]


def group_arms(results: StudyResults) -> dict[tuple[str, str], list[Arm]]:
    """Group the arms by (selector, model). The arms of one family differ only in their number of hidden units."""
    arms_by_family: dict[tuple[str, str], list[Arm]] = {}
    for arm in results.arms:
        arms_by_family.setdefault((arm.selector, arm.model), []).append(arm)
    return arms_by_family
