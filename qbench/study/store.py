"""The runs under an output folder: versioned JSON beside NPZ, written whole or not at all."""

import hashlib
import io
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock

from qbench.errors import QbenchError, QbenchWarning
from qbench.records import FORMAT_VERSION, Manifest, Record, Run, StoredRun, Study

_PARTIAL = ".qbench-partial"
_BATCH_FILES = "[0-9a-f]" * 32 + ".json"
AnyRecord = TypeVar("AnyRecord", bound=Record)


class Batch(Record):
    """The runs of one job. This file is written after their arrays, and vouches for them."""

    format: int = FORMAT_VERSION
    arrays_sha256: str
    runs: tuple[Run, ...]


class DamagedError(QbenchError):
    """A stored file that is not as it was written."""


class DamageWarning(QbenchWarning):
    """A damaged file was passed over. It concerns the folder, not the results."""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.runs = folder / "runs"
        self.commands = self.runs / "commands"

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder against other commands, and name it in any error from the disk."""
        try:
            self.commands.mkdir(parents=True, exist_ok=True)
            with FileLock(self.runs / ".lock"):
                yield
        except OSError as error:
            raise QbenchError(
                f"Cannot write to {self.folder}: {error.strerror or error}. Earlier results are "
                "intact, and the same command will go on from them."
            ) from None

    def require_writable(self) -> None:
        with self.writing():
            (self.runs / _PARTIAL).write_bytes(b"\0")
            (self.runs / _PARTIAL).unlink()

    def save(self, results: Sequence[StoredRun]) -> None:
        arrays = io.BytesIO()
        named = {f"{r.run.id}/{key}": array for r in results for key, array in r.arrays.items()}
        np.savez_compressed(arrays, allow_pickle=False, **named)
        checksum = hashlib.sha256(arrays.getvalue()).hexdigest()
        batch = Batch(arrays_sha256=checksum, runs=tuple(result.run for result in results))
        with self.writing():
            write_whole(self.runs / f"{checksum[:32]}.npz", arrays.getvalue())
            write_whole(self.runs / f"{checksum[:32]}.json", batch.model_dump_json().encode())

    def save_manifest(self, manifest: Manifest) -> None:
        """Call it while `writing`. Commands are numbered, and a repeat of the last is not added."""
        text, paths = manifest.model_dump_json(indent=1).encode(), self._manifest_paths()
        if not paths or paths[-1].read_bytes() != text:
            write_whole(self.commands / f"{int(paths[-1].stem) + 1 if paths else 1:06}.json", text)

    def find(self, ids: Iterable[str]) -> dict[str, StoredRun]:
        """The runs that are stored and sound. A damaged one is reported, and counts as missing."""
        wanted = set(ids)
        found: dict[str, StoredRun] = {}
        for path in sorted({path for id in wanted for path in self._index.get(id, ())}):
            try:
                found = self._load(path, wanted) | found
            except DamagedError as error:
                warnings.warn(str(error), DamageWarning, stacklevel=2)
        return found

    def study(self, every_command: bool = False) -> Study:
        """The latest command with its runs, or all the commands."""
        paths = self._manifest_paths()
        if not paths:
            raise QbenchError(f"{self.folder} holds no finished qbench command.")
        manifests = tuple(
            _read(path, Manifest) for path in (paths if every_command else paths[-1:])
        )
        ids = {
            id for manifest in manifests for outcome in manifest.outcomes for id in outcome.run_ids
        }
        with warnings.catch_warnings(record=True) as damage:
            warnings.simplefilter("always", QbenchWarning)
            runs = self.find(ids)
        if missing := ids - runs.keys():
            causes = "".join(f" {warning.message}" for warning in damage)
            raise QbenchError(
                f"{len(missing)} runs are missing from {self.runs}.{causes} To train them again, "
                f"repeat: {manifests[-1].command}"
            )
        return Study(manifests, runs)

    def _manifest_paths(self) -> list[Path]:
        return sorted(self.commands.glob("[0-9]" * 6 + ".json"))

    @cached_property
    def _batches(self) -> dict[Path, Batch]:
        batches = {}
        for path in self.runs.glob(_BATCH_FILES):
            try:
                batches[path] = _read(path, Batch)
            except DamagedError as error:
                warnings.warn(str(error), DamageWarning, stacklevel=2)
        return batches

    @cached_property
    def _index(self) -> dict[str, list[Path]]:
        index: dict[str, list[Path]] = {}
        for path, batch in self._batches.items():
            for run in batch.runs:
                index.setdefault(run.id, []).append(path)
        return index

    def _load(self, path: Path, wanted: set[str]) -> dict[str, StoredRun]:
        batch, arrays_path = self._batches[path], path.with_suffix(".npz")
        content = arrays_path.read_bytes() if arrays_path.exists() else b""
        if hashlib.sha256(content).hexdigest() != batch.arrays_sha256:
            raise DamagedError(f"The stored file {arrays_path} is damaged or missing.")
        runs = {run.id: StoredRun(run, {}) for run in batch.runs if run.id in wanted}
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            for name in arrays:
                id, _, key = name.partition("/")
                if id in runs:
                    runs[id].arrays[key] = arrays[name]
        return runs


def merged_study(folders: Sequence[Path], every_command: bool = False) -> Study:
    studies = [Store(folder).study(every_command) for folder in folders]
    manifests = tuple(manifest for study in studies for manifest in study.manifests)
    return Study(manifests, {id: run for study in studies for id, run in study.runs.items()})


def write_whole(path: Path, content: bytes) -> None:
    """Call it under the store's lock, which makes one temporary name enough."""
    partial = path.with_name(_PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _read(path: Path, kind: type[AnyRecord]) -> AnyRecord:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] <= FORMAT_VERSION:
            return kind.model_validate(content)
    except (ValueError, KeyError, TypeError):
        raise DamagedError(f"The stored file {path} is damaged.") from None
    raise QbenchError(
        f"{path} has format {content['format']}, from a newer qbench. Upgrade to read it."
    )
