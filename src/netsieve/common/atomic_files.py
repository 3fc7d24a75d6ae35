"""Atomic file writes, by rename, and a check that no output replaces an input."""

import os
import shutil
import sys
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from .errors import StudyError

TEMPORARY_PREFIX = ".netsieve-partial"


def has_content(path: Path) -> bool:
    """Return whether `path` is a file of at least one byte. An empty file counts as absent."""
    return path.is_file() and path.stat().st_size > 0


def make_write_error(path: Path, error: OSError) -> StudyError:
    """Return the user-facing error for an `error` in writing `path`, with advice if the file seems to be locked."""
    is_locked = isinstance(error, PermissionError) and os.path.isfile(path)  # noqa: PTH113, which never raises
    advice = "If it is open in Excel or another program, close it" if is_locked else "Fix that"
    return StudyError(f"Cannot write {path}: {error.strerror}. {advice}, then run this again.")


def raise_on_open_files(paths: Iterable[Path]) -> None:
    """Raise on Windows if any of `paths` is open: it cannot be replaced, so a directory would be half updated."""
    if sys.platform != "win32":
        return
    for path in filter(Path.is_file, paths):
        try:
            path.open("r+b").close()
        except OSError as error:
            raise make_write_error(path, error) from None


def write_files(contents: Mapping[Path, str | bytes], outdated: Collection[Path] = ()) -> None:
    """Write all `contents` to temporary files, and only then delete the `outdated` paths and rename the new files."""
    raise_on_open_files([*contents, *outdated])
    temp_paths = {path: path.with_name(f"{TEMPORARY_PREFIX}-{path.name}") for path in contents}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            temp_paths[path].unlink(missing_ok=True)  # one left by a crash may be read-only
            with temp_paths[path].open("wb") as file:
                if path.is_file():
                    shutil.copymode(path, temp_paths[path])  # before the content, which the mode may keep private
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path in outdated:
            path.unlink(missing_ok=True)
        for path, temp_path in temp_paths.items():
            temp_path.replace(path)
    except OSError as error:
        for temp_path in temp_paths.values():
            with suppress(OSError):
                temp_path.unlink()
        raise make_write_error(path, error) from None


def raise_on_input_overwrite(outputs: Collection[Path], inputs: Collection[Path]) -> None:
    for output in outputs:
        if output.exists() and any(output.samefile(path) for path in inputs if path.exists()):
            raise StudyError(f"{output} is an input, and would be replaced by an output. Choose another --out.")
