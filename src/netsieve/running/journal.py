"""A SQLite journal of finished work, from which an interrupted study resumes."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..common.atomic_files import make_write_error
from ..common.checkpoints import CheckpointEntry, Checkpoints
from ..common.errors import StudyError
from ..common.output_directory import DATABASE_DAMAGE_CODES, make_database_error
from .protocols import ResourceUsage, WorkItem

JOURNAL_NAME = ".progress.sqlite"
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS study (key TEXT);
    CREATE TABLE IF NOT EXISTS results (task TEXT PRIMARY KEY, result TEXT);
    CREATE TABLE IF NOT EXISTS steps (task TEXT, steps TEXT);
    COMMIT;
"""


class DamagedJournalError(StudyError):
    """The journal is corrupt, so the study can only start again."""


class Journal[Result: ResourceUsage]:
    """A study's finished results and checkpoints, by work item. It may be shared between threads."""

    def __init__(self, path: Path, result_type: type[Result]) -> None:
        self.path = path
        self.result_type = result_type
        self._lock = threading.Lock()
        with self._wrap_errors():
            self._database = sqlite3.connect(path, timeout=0, check_same_thread=False, isolation_level=None)
        try:
            with self._wrap_errors():
                self._database.executescript(_SCHEMA)
            self._verify_integrity()
        except StudyError:
            self.close()
            raise

    def _make_damage_error(self) -> DamagedJournalError:
        return DamagedJournalError(f"{self.path} is damaged. Add --overwrite to start again.")

    def _verify_integrity(self) -> None:
        """Detect corruption on opening, when --overwrite can still recover. SQLite checks pages, not their contents."""
        if self._execute_sql("PRAGMA quick_check") != ["ok"]:
            raise self._make_damage_error()
        try:
            # An open cursor would keep the file open, and Windows could not delete it.
            with self._lock, closing(self._database.cursor()) as cursor:
                for (stored,) in cursor.execute("SELECT CAST(result AS BLOB) FROM results"):
                    self.result_type.model_validate_json(stored)
                for (stored,) in cursor.execute("SELECT CAST(steps AS BLOB) FROM steps"):
                    json.loads(stored)
        except ValueError, sqlite3.Error:
            raise self._make_damage_error() from None

    @contextmanager
    def _wrap_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            is_damaged = getattr(error, "sqlite_errorname", "").startswith(DATABASE_DAMAGE_CODES)
            raise self._make_damage_error() if is_damaged else make_database_error(self.path.parent, error) from None

    def _execute_sql(self, statement: str, *values: str) -> list[str]:
        with self._wrap_errors(), self._lock:
            return [row[0] for row in self._database.execute(statement, values)]

    def get_study_key(self) -> str | None:
        """Return the key of the study that the journal belongs to, or None if there is none."""
        return next(iter(self._execute_sql("SELECT key FROM study")), None)

    def begin_study(self, key: str) -> None:
        """Assign the journal to the study `key`, and delete the work of any other study."""
        if self.get_study_key() == key:
            return
        # The key is deleted first and inserted last, so an interruption cannot pair it with stale results.
        for table in "study", "results", "steps":
            self._execute_sql(f"DELETE FROM {table}")
        self._execute_sql("INSERT INTO study VALUES (?)", key)

    def load_result(self, item: WorkItem) -> Result | None:
        stored = self._execute_sql("SELECT result FROM results WHERE task = ?", json.dumps(item))
        return self.result_type.model_validate_json(stored[0]) if stored else None

    def record_results(self, completed: list[tuple[WorkItem, Result]]) -> None:
        for item, result in completed:
            text = result.model_dump_json(exclude_defaults=True)
            self._execute_sql("INSERT OR REPLACE INTO results VALUES (?, ?)", json.dumps(item), text)
            self._execute_sql("DELETE FROM steps WHERE task = ?", json.dumps(item))

    def load_checkpoints(self, item: WorkItem) -> Checkpoints:
        def save_entries(entries: list[CheckpointEntry]) -> None:
            self._execute_sql("INSERT INTO steps VALUES (?, ?)", json.dumps(item), json.dumps(entries))

        stored = self._execute_sql("SELECT steps FROM steps WHERE task = ? ORDER BY rowid", json.dumps(item))
        entries = (CheckpointEntry(*fields) for text in stored for fields in json.loads(text))
        return Checkpoints({entry.key: entry for entry in entries}, save_entries)

    def close(self) -> None:
        with self._lock:
            self._database.close()


def open_journal[Result: ResourceUsage](directory: Path, result_type: type[Result], overwrite: bool) -> Journal[Result]:
    """Open the journal in `directory`. With `overwrite`, a damaged one is deleted first."""
    try:
        return Journal(directory / JOURNAL_NAME, result_type)
    except DamagedJournalError:
        if not overwrite:
            raise
    try:
        for path in directory.glob(f"{JOURNAL_NAME}*"):  # includes SQLite's write-ahead log
            path.unlink()
    except OSError as error:
        raise make_write_error(directory, error) from None
    return Journal(directory / JOURNAL_NAME, result_type)
