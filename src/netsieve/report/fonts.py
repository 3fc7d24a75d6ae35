"""Font fallback and font subsetting for figures."""

import io
import string
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from fontTools import subset
from matplotlib import font_manager

from ..common.atomic_files import write_files
from ..common.errors import StudyError
from ..common.version import __version__

_FONT_FAMILY = "DejaVu Sans"
_FONT_FILE = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
COMMON_CHARACTERS = frozenset(string.printable + "\N{MINUS SIGN}\N{HORIZONTAL ELLIPSIS}")


@cache
def _read_code_points(path: str) -> frozenset[int]:
    """Return the code points of the font at `path`. Matplotlib caches its font list, so the file may be missing."""
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except OSError, RuntimeError:
        return frozenset()


def find_font_families(text: str) -> list[str]:
    """Return the default font family, followed by installed families that cover the other characters of `text`."""
    families = [_FONT_FAMILY]
    missing = {ord(char) for char in set(text) if char.isprintable()} - _read_code_points(str(_FONT_FILE))
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name) if missing else []:
        is_regular = font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
        if missing and is_regular and missing & _read_code_points(font.fname):
            families.append(font.name)
            missing -= _read_code_points(font.fname)
    return [*families, "sans-serif"]


def _build_subset_font() -> bytes:
    options = subset.Options(legacy_kern=True, hinting=False, name_IDs=["*"], glyph_names=True)
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "MATH", "FFTM"]
    with subset.load_font(str(_FONT_FILE), options) as font:
        subsetter = subset.Subsetter(options)
        subsetter.populate(text="".join(COMMON_CHARACTERS))
        subsetter.subset(font)
        font.save(buffer := io.BytesIO())
    return buffer.getvalue()


def get_subset_font_path() -> Path | None:
    """Return the path of the default font subset to `COMMON_CHARACTERS`, or None if it cannot be cached.

    Subsetting the full font for each PDF takes as long as plotting the figure.
    """
    path = Path(matplotlib.get_cachedir(), f"netsieve-{__version__}-{matplotlib.__version__}.ttf")
    if not path.exists():
        with suppress(StudyError):  # fall back to the full font
            write_files({path: _build_subset_font()})
    return path if path.exists() else None
