"""File format detection by signature (magic bytes)."""

import re
import zipfile
from pathlib import Path

from ..core.table_errors import TableError, wrap_library_errors

SIGNATURE_BYTES = 512
# A text header can start with a signature (PAR1 is also a gene), so some formats also require binary data after it.
_BINARY_DATA = rb"(?=.*[\x00-\x08])"
_SIGNATURES = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1" + _BINARY_DATA,
    "sav": rb"\$FL[23]",
    "por": rb".{0,200}SPSS PORT FILE",
    "dta": rb"<stata_dta>",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
}
_PASSWORD = "protected by a password. Open it, and save a copy without one"
_R_DATA = "an R data file. In R, load it and save the table with write.csv(table, file)"
_COMPRESSED = "compressed. Unpack it first"
_UNSUPPORTED_SIGNATURES = {
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file. In MATLAB, load it and save the table with writetable(table, file)",
    rb"RD[XAB][23]\n|[XAB]\n(?:\x00\x00\x00[\x02\x03]|[23]\n\d{6}\n)": _R_DATA,
    rb"\x1c\x00{7}ENCRYPTED": _PASSWORD,
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": _COMPRESSED,
    rb"\x89HDF": "an HDF5 file. Export its table as CSV",
    rb"(?:ARROW1|FEA1)" + _BINARY_DATA: "a Feather file. Save it as Parquet or CSV",
    rb"SQLite format 3\x00": "an SQLite database. Export its table as CSV",
    rb"%PDF-\d": "a PDF. Ask for the table as a spreadsheet",
    rb"\x93NUMPY|\x80[\x02-\x05]": "a NumPy or pickle file. Save it as CSV, or pass a DataFrame in Python",
}
_R_SUFFIXES = (".rds", ".rda", ".rdata")
_WORKBOOK_ENTRIES = ("xl/", "content.xml")


def make_password_error(path: Path) -> TableError:
    return TableError(f"{path.name} is {_PASSWORD}.")


def _validate_workbook_archive(path: Path) -> None:
    with wrap_library_errors(path), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    if not any(name.startswith(_WORKBOOK_ENTRIES) for name in names):
        raise TableError(f"{path.name} is a zip archive, or a document, and no workbook. Unpack the table from it.")


def detect_format(path: Path, head: bytes) -> str:
    """Return the key of `_SIGNATURES` that matches `head`, the file's first bytes, or else "text".

    Raise TableError for a recognised but unsupported format.
    """
    file_format = next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)
    if file_format == "workbook" and zipfile.is_zipfile(path):
        _validate_workbook_archive(path)
    if file_format:
        return file_format
    if path.suffix.lower() == ".dta" and head[1:2] <= b"\2":  # old Stata: version, then byte order
        return "dta"
    for pattern, description in _UNSUPPORTED_SIGNATURES.items():
        if re.match(pattern, head, re.DOTALL):
            is_r_data = description == _COMPRESSED and path.suffix.lower() in _R_SUFFIXES  # R compresses what it saves
            raise TableError(f"{path.name} is {_R_DATA if is_r_data else description}.")
    return "text"
