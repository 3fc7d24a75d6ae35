"""Classifies columns by name. A name is partial evidence, so callers must also check the values."""

import re
import unicodedata
from enum import IntEnum, auto
from functools import lru_cache


class NameCategory(IntEnum):
    """What a column's name suggests that it holds."""

    UNKNOWN = auto()
    MEASUREMENT = auto()  # age, rt_score
    SUBJECT = auto()  # participant, subject_id
    PERSONAL_NAME = auto()  # surname, initials
    ID = auto()  # record_id, MRN
    SERIAL = auto()  # No, index, Unnamed: 0
    NUMBERED = auto()  # plate_no, but also anxiety_index
    COUNTER = auto()  # trial, session_nr
    DATE = auto()  # visit_date, timestamp
    TIME = auto()  # start, time, but also reaction_time


ID_CATEGORIES = (NameCategory.SUBJECT, NameCategory.ID)
SUBJECT_ID_CATEGORIES = (*ID_CATEGORIES, NameCategory.PERSONAL_NAME)

_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[A-ZÀ-ÖØ-Þ]+(?![a-zß-ÿ])|[A-ZÀ-ÖØ-Þ]?[^\W\d_A-ZÀ-ÖØ-Þ]+|#")
_NO_DIGITS = str.maketrans("", "", "0123456789")

_NUMBER = r"(?:n[or]?|num|number|nummer|numero|idx|index|code|key|#)"
_ID = r"(?:id|g?u+id|identifier)"
_SUBJECT = (
    r"(?:sub|sbj|subj|subject|participant|ppn|patient|person|proband|vpn?|respondent|volunteer|individual"
    r"|speaker|observer|sujet|sujeto|paciente|teilnehmer|versuchsperson)"
)
_MAYBE_SUBJECT = r"(?:ppt?|user|animal|mouse|rat|child)"  # alone, these also name tests
_RECORD = (
    r"(?:row|line|record|case|obs|observation|entry|seq|sequence|serial|sample|study|hospital|chart|file|nhs"
    r"|enroll?ment|screening|registration|accession)"
)
_PREFIX = r"(?:orig|original|old|new|s[lr]?)"
_TRIAL = (
    r"(?:trial|block|session|sess?|visit|run|rep|repeat|repetition|replicate|recording|epoch|window|segment|frame"
    r"|sweep|attempt|round|wave|timepoint|order)"
)
_MEASUREMENT = (
    r"(?:age[ds]?|alter|edad|years|yrs|months|weeks|days|hours|minutes|count|counts|score|scores|total|sum|mean|rating"
    r"|rank|weight|height|bmi|iq|hr|bpm|rate|pulse|pressure|[sd]bp|rt|reaction|latency|duration|length|size|volume"
    r"|dose|load|difficulty|level|amount|income|salary|steps|errors|correct|education|percent|percentile)"
)
_EVENT = r"(?:time|day|year|when|start|started|end|ended|onset|elapsed|clock|created|recorded|collected|enrolled|dt)"

# Each is matched in turn against the name's words, joined by spaces.
_PATTERNS = {
    NameCategory.SUBJECT: (
        rf"^(?:{_SUBJECT}|{_ID} {_SUBJECT}|(?:{_SUBJECT}|{_MAYBE_SUBJECT})(?: {_RECORD})? ?(?:{_ID}s?|{_NUMBER})"
        r"|(?:p|pt|pat|part|s|usubj) ?id)$"
    ),
    NameCategory.PERSONAL_NAME: (
        rf"^(?:(?:{_SUBJECT}|first|last|sur|full|given|family|fore|nick|vor|nach) ?)?(?:name|initials)$"
        r"|^(?:nom|nombre|e ?mail(?: address)?)$"
    ),
    NameCategory.ID: rf"(?:^| )(?:{_ID}|mrn|seqn|[er]id)$|^(?:{_RECORD}|{_TRIAL}){_ID}$",
    NameCategory.COUNTER: rf"^(?:{_TRIAL} ?)+(?:{_NUMBER}|counter)?$|(?:^| )this (?:{_TRIAL} )?{_NUMBER}$",
    NameCategory.SERIAL: rf"^(?!n$)(?:(?:(?:{_RECORD}|{_PREFIX}) ?)*(?:{_RECORD}|{_NUMBER}))$",
    NameCategory.DATE: r"(?<!to )(?<!up)(?<!i)(?:dat(?:e|um|etime)|time ?stamp)(?: |$)|(?:^| )(?:fecha|do[bv])(?: |$)",
    NameCategory.MEASUREMENT: rf"^(?!(?:row|trial) count$).*?(?:^| ){_MEASUREMENT}(?: |$)|^(?:n|num|number) ",
    NameCategory.NUMBERED: rf" {_NUMBER}$|^{_ID} |^{_MAYBE_SUBJECT}$|^(?:row|trial) count$",
    NameCategory.TIME: rf"(?:^| ){_EVENT}(?: |$)|^t$",
}
_COMPILED = {category: re.compile(pattern) for category, pattern in _PATTERNS.items()}
_ANY_TERM = re.compile(
    f"{_NUMBER}|{_ID}|{_MEASUREMENT}|{_EVENT}|t|this|fecha|do[bv]|mrn|seqn|[er]id|nom|nombre|e?mail"
    rf"|(?:{_SUBJECT}|{_MAYBE_SUBJECT}|{_RECORD}|{_PREFIX}|{_TRIAL})+(?:{_ID}|{_NUMBER}|counter)?"
    r"|.*(?:id|name|initials|date|datum|time|stamp).*"
)
_STIMULUS = re.compile(
    r"(?:^| )(?:stim(?:ul(?:us|i))?|video|clip|film|movie|image|picture|photo|item|text|passage|sentence|word)s?"
    rf"(?:{_ID}|{_NUMBER}|name|file)?(?: |$)"
)
_LOCATION = re.compile(
    r"(?:^| )(?:site|cent(?:re|er)|hospital|clinic|school|country|region|city|town|state|(?:birth)?place|batch|scanner"
    rf"|device|lab|location)s?(?:{_ID}|{_NUMBER}|name)?(?: |$)"
)
_CONFOUNDER = re.compile(
    r"(?:^| )(?:age|alter|edad|sex|sexe|sexo|gender|geschlecht|(?:fe)?male|educ?(?:ation)?|bmi|race|ethnic(?:ity)?"
    r"|handedness|smok(?:er|ing))(?: |$)"
)
_SITE = re.compile(r"(?:^| )(?:site|cent(?:re|er)|hospital|clinic|scanner|batch)(?: id| code| name| no)?$")
_BATCH = re.compile(
    r"(?:\w+ )?(site|cent(?:re|er)|hospital|clinic|scanner|batch|plate|litter|cage|family|household"
    rf"|pair|stratum|district|village|classroom|farm|herd|brood)(?: ?(?:{_ID}|{_NUMBER}|name))?"
)
_MATCHED_SET = re.compile(rf"(?:strat(?:um|a)|(?:match(?:ed)? )?set|match)(?: ?(?:{_ID}|{_NUMBER}))?")
_ANIMAL_ID = re.compile(rf"(?:animal|mouse|rat)(?: ?(?:{_ID}|{_NUMBER}))?")
_NEGATIVE_CLASS = re.compile(
    r"0|n|no|false|neg(?:ative)?|absent|controls?|ctr?l|hc|healthy(?: controls?)?|normal|well|benign", re.IGNORECASE
)
_DAY = re.compile(r"\b(?:\w*day|\w*dt|when|start|end|visit|scan|tested|created|recorded|collected|enrol\w*|admi\w*)\b")
_SAVED_INDEX = re.compile(r"unnamed:? ?\d*|level_\d|__index_level_\d__", re.IGNORECASE)
_NUMBERING_CATEGORIES = (*ID_CATEGORIES, NameCategory.COUNTER, NameCategory.SERIAL, NameCategory.NUMBERED)
_HUMAN = rf"(?:{_SUBJECT}|pp?t?|pat|part|s|usubj|user|child|infant|student|donor|athlete|rater|case|record)"
_HUMAN_ID = re.compile(
    rf"(?:{_ID} )?{_HUMAN}s?(?: ?(?:{_ID}s?|{_NUMBER}|label|name))*|{_ID}(?: {_NUMBER})?|mrn|seqn|[er]id"
)
_CONTACT_DETAIL = re.compile(r"(?:^| )(?:address|street|post ?code|postal|zip|(?:tele)?phone|mobile|e ?mail)(?: |$)")
_BIRTH = re.compile(r"\b(?:birth(?:year|date|day)?|born|yob|dob|geburts\w+)\b")
_SEX = re.compile(rf"(?:{_SUBJECT} )?(?:sex[eo]?|gender|geschlecht)")


@lru_cache(4096)
def _classify_letters(name: str) -> NameCategory:
    words = [word.lower() for word in _WORD.findall(name)]
    if not any(map(_ANY_TERM.fullmatch, words)):  # fast path for thousands of gene names
        return NameCategory.UNKNOWN
    text = " ".join(words)
    return next((category for category, pattern in _COMPILED.items() if pattern.search(text)), NameCategory.UNKNOWN)


def classify_name(name: str) -> NameCategory:
    """Return the category of the column `name`, ignoring case and punctuation: SubjectID is treated as subject_id."""
    letters = name.translate(_NO_DIGITS)
    if name.startswith(("U", "u", "l", "_")) and _SAVED_INDEX.fullmatch(name):
        return NameCategory.SERIAL
    category = _classify_letters(letters)
    if category is NameCategory.UNKNOWN and not name.isascii():
        category = _classify_letters(_ACCENTS.sub("", unicodedata.normalize("NFD", letters)))
    # Trial 3 holds a score from that trial, and PID-5 is a questionnaire.
    return NameCategory.UNKNOWN if letters != name and category in _NUMBERING_CATEGORIES else category


def is_id_name(name: str) -> bool:
    """Return whether `name` denotes the ID of a subject or a record. A personal name does not count."""
    return classify_name(name) in ID_CATEGORIES


def is_bare_id_name(name: str) -> bool:
    """Return whether `name` denotes an ID without saying of what, as "ID" and "record_id" do. It may be a subject's."""
    return _HUMAN_ID.fullmatch(join_words(name)) is not None


def is_day_name(name: str) -> bool:
    return _DAY.search(join_words(name)) is not None


def is_possible_subject_name(name: str) -> bool:
    return re.fullmatch(rf"(?:{_SUBJECT}|{_MAYBE_SUBJECT})s?", join_words(name)) is not None


def is_stimulus_name(name: str) -> bool:
    return _STIMULUS.search(join_words(name)) is not None


def is_location_name(name: str) -> bool:
    """Return whether `name` suggests a site or a device, whose rows are correlated although it is not a subject."""
    return _LOCATION.search(join_words(name)) is not None


@lru_cache(4096)
def join_words(name: str) -> str:
    """Return the words of `name` in lower case, separated by spaces: "SubjectID_2" gives "subject id"."""
    return " ".join(_WORD.findall(name)).lower()


def is_site_name(name: str) -> bool:
    """Return whether `name` clearly denotes a site, whose numbers are codes. Stricter than `is_location_name`."""
    return _SITE.search(join_words(name)) is not None and len(join_words(name).split()) <= 2


def is_batch_name(name: str) -> bool:
    """Return whether `name` denotes a site, a batch or a litter, whose members were treated or measured together."""
    return _BATCH.fullmatch(join_words(name)) is not None


def is_confounder_name(name: str) -> bool:
    """Return whether `name` denotes a common confounder, such as age, sex or site."""
    return _CONFOUNDER.search(join_words(name)) is not None or is_site_name(name)


def is_negative_class_name(name: str) -> bool:
    return _NEGATIVE_CLASS.fullmatch(name) is not None


def is_birth_name(name: str) -> bool:
    return _BIRTH.search(join_words(name)) is not None


def is_fixed_trait_name(name: str) -> bool:
    """Return whether `name` denotes a participant's sex, or their year or date of birth."""
    words = join_words(name)
    return bool(_SEX.fullmatch(words) or (is_birth_name(name) and re.search(r"(?:year|date|yob|dob)\b", words)))


def is_personal_data_name(name: str) -> bool:
    """Return whether a column called `name` holds personal names or contact details."""
    return classify_name(name) is NameCategory.PERSONAL_NAME or _CONTACT_DETAIL.search(join_words(name)) is not None


def get_group_noun(group_column: str | None) -> str:
    """Return the noun for one group in messages: "participant" only if `group_column` is named as an ID of humans.

    The plural adds an "s". If `group_column` is None, each row is its own group.
    """
    if group_column is None:
        return "row"
    if classify_name(group_column) is NameCategory.PERSONAL_NAME or is_bare_id_name(group_column):
        return "participant"
    return "group" if join_words(group_column) in ("group", "groups") else f"{group_column} group"


def get_cluster_noun(cluster_column: str) -> str:
    """Return the noun for one value of `cluster_column` in messages, such as "site" or "matched set"."""
    words = join_words(cluster_column)
    if _MATCHED_SET.fullmatch(words):
        return "matched set"
    if words in ("school", "school id"):  # no batch name, since it can also count years of education
        return "school"
    if (match := _BATCH.fullmatch(words)) and match[1] != "stratum":
        return match[1]
    return "cluster" if re.fullmatch(rf"(?:cluster|group)s?(?: ?{_ID})?", words) else f"{cluster_column} cluster"


def get_subject_noun(group_column: str | None, cluster_column: str | None) -> str:
    """Return `get_group_noun`. Without a `group_column`, the rows of a cluster are its members."""
    if not cluster_column:
        return get_group_noun(group_column)
    if group_column:
        return "animal" if _ANIMAL_ID.fullmatch(join_words(group_column)) else get_group_noun(group_column)
    return "animal" if get_cluster_noun(cluster_column) in ("litter", "cage") else "participant"
