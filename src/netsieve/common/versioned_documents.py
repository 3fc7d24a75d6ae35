"""Versioned JSON documents, which every later release must be able to load."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError
from pydantic_core import from_json

type Migration = Callable[[dict[str, Any]], dict[str, Any]]


class StoredFileError(ValueError):
    """A results or model file cannot be opened."""


class FrozenModel(BaseModel):
    """An immutable pydantic model."""

    model_config = ConfigDict(frozen=True)


class VersionedDocument(FrozenModel):
    """A JSON file with a format number per document type. `migrations[i]` converts format i + 1 to i + 2."""

    file_name: ClassVar[str]
    migrations: ClassVar[Sequence[Migration]] = ()

    format: int

    @classmethod
    def get_latest_format(cls) -> int:
        return len(cls.migrations) + 1

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """Load the document from `path`, which is the file or the study's output directory."""
        path = Path(path)
        if path.is_dir():
            path /= cls.file_name
        try:
            return cls._from_json(path)
        except OSError as error:
            raise StoredFileError(f"{path} cannot be opened: {error.strerror}.") from None
        except StoredFileError:
            raise
        except ValueError as error:
            cause = _describe_error(error)
            raise StoredFileError(f"{path} is damaged, or is not netsieve's {cls.file_name} ({cause}).") from None

    @classmethod
    def _from_json(cls, path: Path) -> Self:
        content = from_json(path.read_text("utf-8-sig"))
        stored_format = _Header.model_validate(content).format
        if stored_format > cls.get_latest_format():
            advice = "Upgrade netsieve to open it."
            raise StoredFileError(f"{path} has format {stored_format}, from a newer netsieve. {advice}")
        for migrate in cls.migrations[stored_format - 1 :]:
            content = migrate(content)
        return cls.model_validate(content | {"format": cls.get_latest_format()})


class _Header(BaseModel):
    format: PositiveInt


def _describe_error(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    if first["type"] == "extra_forbidden":
        return f"this release does not know its key {first['loc'][-1]!r}"
    return f"{'.'.join(map(str, first['loc'])) or 'content'}: {first['msg']}"
