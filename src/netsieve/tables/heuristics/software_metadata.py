"""Recognises the metadata columns that survey and lab software adds, such as timestamps and versions."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.table import WEIGHT_COLUMN


class _Tool(NamedTuple):
    unique_pattern: str  # names that only this tool writes
    generic_pattern: str = ""  # names that count as metadata only once the tool is recognised
    min_matches: int = 1  # of `unique_pattern`, to recognise the tool


_TOOLS = {
    "PyRadiomics": _Tool(
        r"diagnostics_(?:versions|configuration|image|mask)[-_].*|general_info_.*", r"diagnostics_.*|image|mask"
    ),
    "Qualtrics": _Tool(
        r"ip ?address|duration \(in seconds\)|recorded ?date|response ?id|recipient ?(?:last ?name|first ?name|email)"
        r"|external ?(?:data )?reference|location ?(?:latitude|longitude)|distribution ?channel|user ?language"
        r"|.*[_ ](?:first click|last click|page submit|click count)|q_(?:recaptcha|relevantid|totalduration|url).*",
        r"start ?date|end ?date|status|response type|progress|finished|.*_do(?:_.*)?"
        r"|.*_(?:browser|version|operating system|resolution)",
        min_matches=2,
    ),
    "REDCap": _Tool(
        r"redcap_(?!data_access_group).*|repeat (?:instrument|instance)|complete\?(?:_\d+)?",
        r".*_(?:complete|timestamp)|event name|survey (?:identifier|timestamp).*",
    ),
    "E-Prime": _Tool(
        r"randomseed|display\.refreshrate|clock\.information|datafile\.basename|runtimeversion.*",
        r"experiment(?:name|version)|session(?:date|time|start.*)|studioversion|runtimecapabilities"
        r"|.*\.(?:onsettime|onsetdelay|offsettime|rttime|durationerror|onsettoonsettime|cycle|sample)",
    ),
    "PsychoPy": _Tool(
        r"psychopyversion|thisrow\.t|.*\.(?:thisrepn|thistrialn|thisn|thisindex)",
        r"this(?:repn|trialn|n|index)|.*\.(?:started|stopped|ran|order)|expname|expversion|expstart|framerate|date|os|notes",
    ),
    "jsPsych": _Tool(r"internal_node_id|plugin_version|trial_index|time_elapsed", r"trial_type", min_matches=2),
    "SurveyMonkey": _Tool(r"collector[ _]?id", r"start date|end date|ip[ _]address|email[ _]address|custom data \d+"),
    "Weka": _Tool(WEIGHT_COLUMN),
}
_ANY_UNIQUE_NAME = re.compile("|".join(tool.unique_pattern for tool in _TOOLS.values()), re.IGNORECASE)


def find_software_columns(names: Sequence[str]) -> dict[str, str]:
    """Return the exclusion reason for each of `names` that a recognised tool added."""
    candidates = list(filter(_ANY_UNIQUE_NAME.fullmatch, names))
    reasons: dict[str, str] = {}
    for tool_name, tool in _TOOLS.items():
        if sum(bool(re.fullmatch(tool.unique_pattern, name, re.IGNORECASE)) for name in candidates) >= tool.min_matches:
            pattern = re.compile(f"{tool.unique_pattern}|{tool.generic_pattern}", re.IGNORECASE)
            reasons |= dict.fromkeys(filter(pattern.fullmatch, names), f"{tool_name}'s bookkeeping")
    return reasons
