"""Checkpoints that let an interrupted search resume.

A search is a deterministic function of its seed and the scores that it receives, so it is enough to store each batch of
scores under a hash of its inputs.
"""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

_SECONDS_BETWEEN_SAVES = 1.0


class CheckpointEntry(NamedTuple):
    """The scores of one batch, with the hash of its inputs and the training that it took."""

    key: str
    network_count: int
    epoch_count: int
    values: list


@dataclass
class Checkpoints:
    """A work item's entries from an earlier run, and a buffer of new ones that is saved periodically."""

    stored: dict[str, CheckpointEntry]
    save: Callable[[list[CheckpointEntry]], None]
    unsaved: list[CheckpointEntry] = field(default_factory=list)
    saved_at: float = field(default_factory=time.monotonic)

    def add_entry(self, entry: CheckpointEntry) -> None:
        self.unsaved.append(entry)
        if time.monotonic() - self.saved_at > _SECONDS_BETWEEN_SAVES:
            self.save(self.unsaved)
            self.unsaved = []
            self.saved_at = time.monotonic()


def hash_arrays(*arrays: np.ndarray) -> str:
    return hashlib.blake2b(b"".join(array.tobytes() for array in arrays), digest_size=16).hexdigest()
