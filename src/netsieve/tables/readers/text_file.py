"""Reader for text files: checks the size, detects the encoding, and parses them as ARFF or delimited text."""

import codecs
import csv
import re
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path

import charset_normalizer

from ..core.read_options import ReadOptions
from ..core.table import Table
from ..core.table_errors import TableError
from .arff import read_arff
from .delimited import MAX_LINE_LENGTH, count_lines, read_delimited

# With more candidates, Western European headers are mistaken for other alphabets.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_SAMPLE_CHARACTER_COUNT = 8


def get_codec_name(encoding: str) -> str:
    """Return Python's canonical name for the value of --encoding: "latin-1" gives "iso8859-1"."""
    try:
        "".encode(encoding)
    except LookupError:
        raise TableError(f"There is no text encoding {encoding!r}. Check --encoding.") from None
    return codecs.lookup(encoding).name


def _detect_encoding(path: Path, requested: str | None) -> tuple[str, str]:
    """Return the encoding of `path` (`requested`, if given) and a note that describes it."""
    if requested:
        return get_codec_name(requested), f"{requested} text"
    # Longer samples are scored as prose, which rejects or misdecodes headers with symbols such as m² and ±.
    # The threshold disables that score for the one sampled character too, which may be a symbol such as °.
    match = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=9).best()
    if match is None:
        raise TableError(
            f"{path.name} is not a known kind of table. If it is text, name its encoding with --encoding:"
            " such as cp1251 for Cyrillic, gbk for Chinese or shift_jis for Japanese."
        )
    name = match.encoding.replace("_", "-")
    if match.bom or name == "utf-8":
        return name, f"{name} text"
    # The note reaches the report, and a whole word could be a participant's name.
    characters = sorted(set(_NON_ASCII.findall(str(match))))[-_SAMPLE_CHARACTER_COUNT:]
    note = f"taken as {name} text (if the file has no {' '.join(characters)}, give --encoding)"
    return name, note if characters else f"{name} text"


def read_text_file(path: Path, options: ReadOptions) -> Table:
    """Read `path` as ARFF if it starts with @relation, and otherwise as delimited text."""
    try:
        n_lines = count_lines(path, options)
        encoding, note = _detect_encoding(path, options.encoding)
        with path.open(encoding="utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding) as file:
            lines = iter(lambda: file.readline(MAX_LINE_LENGTH), "")
            first_line = next(dropwhile(lambda line: line.strip()[:1] in ("", "%", "#"), lines), "")
            if "\0" in first_line:
                raise TableError(f"{path.name} is not a known kind of table. If it is text, name its --encoding.")
            file.seek(0)
            if not first_line.lower().lstrip().startswith("@relation"):
                table = read_delimited(path, file, n_lines, options)
            elif options.transpose:
                raise TableError(f"{path.name} is ARFF, whose cases are its rows. Leave out --transpose.")
            else:
                table = read_arff(path.name, file)
    except csv.Error as error:
        raise TableError(f"{path.name} is not a known kind of table ({error}).") from None
    except UnicodeError as error:
        raise TableError(f"{path.name} cannot be read as {encoding} text ({error}). Check --encoding.") from None
    return replace(table, notes=[note, *table.notes])
