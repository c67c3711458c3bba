"""The job file."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from fsspec.utils import glob_translate
from pydantic import BaseModel

from tyndall.core import digest
from tyndall.core.errors import UserError
from tyndall.hpc.database import stored_settings
from tyndall.hpc.settings import ClusterSettings
from tyndall.io.config import Settings, read_toml, tidy, validate
from tyndall.workflows.jobs import identity
from tyndall.workflows.workflow import DatabaseSettings, DatabaseT, TrainT, Workflow, find_workflow


class _Outline(Settings):
    workflow: str
    output: Path | None = None
    database: dict[str, Any] = {}
    train: dict[str, Any] = {}
    cluster: dict[str, Any] = {}


class _ClusterTable(ClusterSettings):
    profile: Path | None = None


class _Profile(Settings):
    cluster: ClusterSettings


@dataclass(frozen=True)
class Job(Generic[DatabaseT, TrainT]):
    """A validated job file. Its paths are absolute, other than `path`, which messages quote."""

    path: Path
    name: str
    workflow: Workflow[DatabaseT, TrainT]
    output: Path
    database: DatabaseT
    train: TrainT
    cluster: ClusterSettings

    @property
    def folder(self) -> Path:
        """Where the job file is, which its paths are relative to."""
        return self.path.absolute().parent

    @property
    def finalized_folder(self) -> Path:
        return self.output / "finalized"

    @property
    def report_file(self) -> Path:
        return self.output / "report.html"

    @property
    def outdated(self) -> bool:
        """Whether the job has a database that an earlier version of its workflow's physics made."""
        return identity.is_outdated(stored_settings(self.output), self.name, self.workflow.physics_version)

    @property
    def model_folder(self) -> Path:
        return self.output / "model"

    @property
    def checkpoint_folder(self) -> Path:
        return self.output / ".checkpoints"

    def files(self, key: str = "files", known: Collection[str] = ()) -> dict[str, Path]:
        """The archive's files, by their names relative to the job file. Those in `output` are left out.

        A pattern that matches no file is a mistake, unless it matches one of the `known` names.
        """
        base = self.folder
        found: dict[Path, tuple[str, Path]] = {}
        for pattern in map(os.path.expanduser, getattr(self.database, key)):
            literal = (base / pattern).is_file()  # A file's own name may hold [ or *.
            names = [pattern] if literal else glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207
            paths = {os.path.normpath(name): base / name for name in names if (base / name).is_file()}
            if not paths and not _matching(pattern, known):
                raise UserError(f'{self.path}: database.{key}: nothing matches "{pattern}" in {base}.')
            for name, path in sorted(paths.items()):
                found.setdefault(path.resolve(), (name, path))  # A file that is matched twice counts once.
        output = self.output.resolve()
        apart = base.resolve().is_relative_to(output)
        return dict(entry for real, entry in found.items() if apart or not real.is_relative_to(output))

    def asks_for(self, names: Collection[str]) -> set[str]:
        """Those of these file names that `database.files` would match, whether or not they exist."""
        patterns = map(os.path.expanduser, self.database.files or [])
        return {name for pattern in patterns for name in _matching(pattern, names)}

    def database_identity(self) -> dict[str, Any]:
        """All that may not change while the database exists."""
        settings = self._by_content(self.database.model_dump(exclude={"samples", "files"}))
        if not self.database.uses_gpu:  # So that a workflow's databases still open after it has gained the key.
            settings.pop("device", None)
        source = "samples" if self.database.samples else "files"
        return {
            "workflow": self.name,
            identity.PHYSICS_VERSION: self.workflow.physics_version,
            "database": {"source": source, **settings},
        }

    def train_identity(self) -> dict[str, Any]:
        return self._by_content(self.train.model_dump())

    def _by_content(self, value: Any) -> Any:
        """Settings with each file as its checksum: an edited file is then a change, and a moved one is not."""
        if isinstance(value, Mapping):
            return {key: self._by_content(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._by_content(item) for item in value]
        if not isinstance(value, Path):
            return value
        if value.resolve().is_relative_to(self.model_folder.resolve()):
            return "this job's model"  # Its checksum would ask for retraining after every training.
        files = sorted(path for path in value.rglob("*") if path.is_file()) if value.is_dir() else [value]
        return identity.CHECKSUM + digest.of_value([digest.of_file(path) for path in files])

    def as_table(self) -> dict[str, Any]:
        """The job as JSON values, for `job_from_table`."""
        tables = {
            key: getattr(self, key).model_dump(mode="json", exclude_unset=True)
            for key in ("database", "train", "cluster")
        }
        return {"workflow": self.name, "output": str(self.output), **tables}


def _matching(pattern: str, names: Iterable[str]) -> list[str]:
    pattern = os.path.normpath(pattern)
    wildcards = re.sub(r"[^/]*\*\*[^/]*", _as_glob_reads_it, pattern)
    expression = re.compile(glob_translate(wildcards))
    return [name for name in names if name == pattern or expression.match(name)]


def _as_glob_reads_it(part: re.Match[str]) -> str:
    """Two stars cross folders only where they stand alone."""
    return part[0] if part[0] == "**" else re.sub(r"\*+", "*", part[0])


def load_job(path: str | Path, cluster: str | Path | None = None, **devices: str | None) -> Job:
    """Read a job file.

    `cluster` is a profile to use in the place of its `[cluster]`. `database="cuda"` and `train="cuda"` set the
    `device` of those tables.
    """
    profile = None if cluster is None else load_profile(Path(cluster))
    return job_from_table(read_toml(Path(path)), Path(path), profile, **devices)


def job_from_table(
    table: Mapping[str, Any], path: Path, cluster: ClusterSettings | None = None, **devices: str | None
) -> Job:
    outline = validate(_Outline, table, path)
    name = outline.workflow.lower()
    try:
        workflow = find_workflow(name)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    output = Path(os.path.normpath(outline.output or path.absolute().parent / "runs" / path.stem))
    if output.exists() and not output.is_dir():
        raise UserError(f"{path}: output: {output} is a file. Name a folder.")
    tables = {
        key: tidy(model, getattr(outline, key), path, (key,)) | ({"device": devices[key]} if devices.get(key) else {})
        for key, model in (("database", workflow.database_settings), ("train", workflow.train_settings))
    }
    # A database that was begun with --device goes on there, and is not taken for a changed job without it.
    stored = stored_settings(output)
    if device := stored.get("database", {}).get("device"):
        tables["database"].setdefault("device", device)
    database: DatabaseSettings = validate(workflow.database_settings, tables["database"], path, ("database",))
    if identity.is_outdated(stored, name, workflow.physics_version):
        as_it_was = identity.earlier_defaults(tables["database"], database.model_dump(mode="json"), stored["database"])
        database = validate(workflow.database_settings, as_it_was, path, ("database",))
    if (workflow.simulate if database.samples else workflow.read) is None:
        wrong, right = ("samples", "files") if database.samples else ("files", "samples")
        raise UserError(f"{path}: database.{wrong} does not apply to the {name} workflow. Give `{right}`.")
    train = validate(workflow.train_settings, tables["train"], path, ("train",))
    for key, file in [*_paths("database", database), *_paths("train", train)]:
        if not file.exists():
            raise UserError(f"{path}: {key}: {file} does not exist.")
    cluster = cluster or _cluster(outline.cluster, path)
    if database.uses_gpu and not cluster.gpus:
        cluster = cluster.model_copy(update={"gpus": 1})
    if getattr(train, "device", "cpu") == "cuda" and not cluster.train_resources.gpus:
        cluster = cluster.model_copy(update={"train": cluster.train.model_copy(update={"gpus": 1})})
    return Job(path, name, workflow, output, database, train, cluster)


def _paths(table: str, settings: BaseModel) -> Iterator[tuple[str, Path]]:
    return ((f"{table}.{key}", value) for key, value in settings if isinstance(value, Path))


def load_profile(path: Path) -> ClusterSettings:
    """Read a file that holds only a `[cluster]` table."""
    return validate(_Profile, read_toml(path), path).cluster


def _cluster(table: Mapping[str, Any], path: Path) -> ClusterSettings:
    """The job's own keys, over those of the profile that it names."""
    own = tidy(_ClusterTable, table, path, ("cluster",))
    if isinstance(own.get("profile"), Path):
        shared = load_profile(own.pop("profile")).model_dump(exclude_unset=True)
        if isinstance(own.get("train"), dict):
            own["train"] = shared.get("train", {}) | own["train"]
        own = shared | own
    return validate(ClusterSettings, own, path, ("cluster",))
