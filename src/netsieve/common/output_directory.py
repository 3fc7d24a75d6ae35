"""The lock on an output directory, and its manifest of the files that netsieve wrote there.

One SQLite file serves as both, since SQLite's locks work on every platform and end with their process.
"""

import hashlib
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .atomic_files import has_content, make_write_error, write_files
from .errors import StudyError

MANIFEST_NAME = ".netsieve-manifest.sqlite"
DATABASE_DAMAGE_CODES = ("SQLITE_NOTADB", "SQLITE_CORRUPT")
_LOCK_TIMEOUT_SECONDS = 5  # long enough for parallel `predict` commands, which hold the lock only while writing
_SCHEMA = """
    BEGIN EXCLUSIVE;
    PRAGMA locking_mode = EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS files (name TEXT, sha256 TEXT, owner TEXT);
    COMMIT;
"""


class Owner(NamedTuple):
    """The analysis to which an output file belongs."""

    key: str
    description: str  # completes "holds something other than ..."


class _DamagedManifestError(StudyError):
    """The manifest is not a readable SQLite database."""


def _read_checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise make_write_error(path, error) from None


def make_other_owner_error(directory: Path, owner: Owner) -> StudyError:
    advice = "Choose another --out, or add --overwrite."
    return StudyError(f"{directory} holds something other than {owner.description}. {advice}")


def _make_unrecorded_error(path: Path) -> StudyError:
    problem = f"{path} exists, and netsieve has no record of writing it (releases up to 0.3.0 kept none)."
    return StudyError(f"{problem} Move it, or add --overwrite.")


def make_database_error(directory: Path, error: sqlite3.Error) -> StudyError:
    """Return the user-facing error for an `error` in writing an undamaged SQLite file in `directory`."""
    advice = "Free disk space or check its permissions, then run this again."
    return StudyError(f"Cannot write in {directory} ({error}). {advice}")


@contextmanager
def _wrap_database_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            advice = "Wait for it, or choose another --out."
            raise StudyError(f"Another netsieve is working in {directory}. {advice}") from None
        if code.startswith(DATABASE_DAMAGE_CODES):
            raise _DamagedManifestError(f"{directory / MANIFEST_NAME} is damaged. Add --overwrite.") from None
        raise make_database_error(directory, error) from None


@dataclass
class OutputDirectory:
    """A locked directory. File names are relative to `path`, with forward slashes."""

    path: Path
    overwrite: bool
    database: sqlite3.Connection

    def _read_owner_keys(self, name: str) -> dict[str, str]:
        """Return the owner's key by checksum. An interrupted write leaves both the old and the new checksum."""
        with _wrap_database_errors(self.path):
            return dict(self.database.execute("SELECT sha256, owner FROM files WHERE name = ?", [name]))

    def is_recorded(self, name: str) -> bool:
        return bool(self._read_owner_keys(name))

    def get_owner_key(self, name: str) -> str | None:
        """Return the key of the analysis that last wrote `name`."""
        return next(reversed(self._read_owner_keys(name).values()), None)

    def validate_replaceable(self, names: Iterable[str], owner: Owner) -> None:
        """Raise unless each file is absent, empty, or exactly as `owner` wrote it. `overwrite` skips the check."""
        for name in names:
            path = self.path / name
            if self.overwrite or not has_content(path):
                continue
            if not (owner_keys := self._read_owner_keys(name)):
                raise _make_unrecorded_error(path)
            if (owner_key := owner_keys.get(_read_checksum(path))) is None:
                raise StudyError(f"{path} has been edited since netsieve wrote it. Move it, or add --overwrite.")
            if owner_key != owner.key:
                raise make_other_owner_error(self.path, owner)

    def adopt_files(self, names: Iterable[str]) -> None:
        """Record `names` as netsieve's without a checksum, so that `overwrite` may delete them."""
        self._record_files(dict.fromkeys(names, ""), owner_key="")

    def _record_files(self, checksums: Mapping[str, str], owner_key: str, forgotten_names: Iterable[str] = ()) -> None:
        with _wrap_database_errors(self.path), self.database:
            self.database.executemany("DELETE FROM files WHERE name = ?", ([name] for name in forgotten_names))
            rows = ((name, checksum, owner_key) for name, checksum in checksums.items())
            self.database.executemany("INSERT INTO files VALUES (?, ?, ?)", rows)

    def write_outputs(self, contents: Mapping[str, str | bytes], owner: Owner, all_names: Collection[str] = ()) -> None:
        """Write `contents`, and delete netsieve's own files among `all_names` that are not in `contents`."""
        encoded = {name: data.encode() if isinstance(data, str) else data for name, data in contents.items()}
        checksums = {name: hashlib.sha256(data).hexdigest() for name, data in encoded.items()}
        stale_names = [name for name in all_names if name not in contents and self.is_recorded(name)]
        existing_names = (name for name in contents if has_content(self.path / name))
        changed_names = [name for name in existing_names if _read_checksum(self.path / name) != checksums[name]]
        self.validate_replaceable([*changed_names, *stale_names], owner)

        # Both versions of a file are recorded while it is replaced, so that an interrupted command can be rerun.
        self._record_files(checksums, owner.key)
        stale_paths = [self.path / name for name in stale_names]
        write_files({self.path / name: data for name, data in encoded.items()}, stale_paths)
        self._record_files(checksums, owner.key, forgotten_names=[*contents, *stale_names])


def _connect_manifest(directory: Path) -> sqlite3.Connection:
    with _wrap_database_errors(directory):
        database = sqlite3.connect(directory / MANIFEST_NAME, timeout=_LOCK_TIMEOUT_SECONDS)
        try:
            database.executescript(_SCHEMA)
            database.execute("SELECT * FROM files").fetchall()  # damage must show before any work starts
        except sqlite3.Error:
            database.close()
            raise
    return database


@contextmanager
def lock_output_directory(path: Path, overwrite: bool, output_names: Iterable[str] = ()) -> Iterator[OutputDirectory]:
    """Create and lock the directory at `path`.

    If it has no manifest and one of `output_names` exists, raise StudyError before anything is created.
    """
    if not overwrite and not has_content(path / MANIFEST_NAME):
        for name in output_names:
            # Another process creates the manifest before its files, so test for the manifest again.
            if has_content(path / name) and not has_content(path / MANIFEST_NAME):
                raise _make_unrecorded_error(path / name)
    try:
        path.mkdir(parents=True, exist_ok=True)
        try:
            database = _connect_manifest(path)
        except _DamagedManifestError:
            if not overwrite:
                raise
            (path / MANIFEST_NAME).unlink()
            database = _connect_manifest(path)
    except OSError as error:
        raise make_write_error(path, error) from None
    with closing(database):
        yield OutputDirectory(path, overwrite, database)
