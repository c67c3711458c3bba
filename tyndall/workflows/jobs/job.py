"""A job: its settings, its input files, and the places of its results."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from tyndall.core import digest
from tyndall.core.errors import UserError
from tyndall.hpc.database import stored_settings
from tyndall.hpc.settings import ClusterSettings
from tyndall.io.containers import locate
from tyndall.workflows.growth import GOAL_KEYS
from tyndall.workflows.jobs import identity
from tyndall.workflows.jobs.origin import KEY as FROM
from tyndall.workflows.jobs.origin import Origin
from tyndall.workflows.jobs.patterns import files_matching, names_matching
from tyndall.workflows.workflow import DatabaseT, TrainT, Workflow


@dataclass(frozen=True)
class Job(Generic[DatabaseT, TrainT]):
    """A validated job file. Its paths are absolute, other than `path`, which messages quote.

    Attributes:
        path: the job file.
        name: the workflow's name.
        workflow: the functions that make up its stages.
        output: the folder that gets the database, the model and the report.
        database: the table `[database]`.
        train: the table `[train]`.
        cluster: the table `[cluster]`.
        inputs_fixed: whether input files that have changed or arrived since the last listing are passed over.
        origin: where the rows come from, if `[database]` has `from`. Its other keys are then those of the sources.
    """

    path: Path
    name: str
    workflow: Workflow[DatabaseT, TrainT]
    output: Path
    database: DatabaseT
    train: TrainT
    cluster: ClusterSettings
    inputs_fixed: bool = False
    origin: Origin | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        """The finished databases that the job trains on. There are none if it has one of its own."""
        return self.origin.locations if self.origin else ()

    @property
    def folder(self) -> Path:
        """Where the job file is, which its paths are relative to."""
        return self.path.absolute().parent

    @property
    def database_path(self) -> Path:
        return self.output / "database.zarr"

    @property
    def finalized_folder(self) -> Path:
        return self.output / "finalized"

    @property
    def model_folder(self) -> Path:
        return self.output / "model"

    @property
    def checkpoint_folder(self) -> Path:
        return self.output / ".checkpoints"

    @property
    def report_file(self) -> Path:
        return self.output / "report.html"

    @property
    def outdated(self) -> bool:
        """Whether the job has a database that an earlier version of its workflow's physics made."""
        return identity.is_outdated(stored_settings(self.output), self.name, self.workflow.physics_version)

    def files(self, key: str = "files", known: Collection[str] = ()) -> dict[str, Path]:
        """The files that a key of `[database]` lists, by their names relative to the job file.

        The job's own results are left out. A pattern that matches no file is a mistake, unless it matches one of
        the `known` names. A job with `from` needs no file whose results its sources hold.
        """
        if self.origin and key not in self.origin.given and (key == "files" or self.origin.hold_products):
            return {}
        by_real_path: dict[Path, tuple[str, Path]] = {}
        for pattern in getattr(self.database, key):
            matches = files_matching(pattern, self.folder)
            if not matches and not names_matching(pattern, known):
                raise UserError(f'{self.path}: database.{key}: nothing matches "{pattern}" in {self.folder}.')
            for name, path in sorted(matches.items()):
                by_real_path.setdefault(path.resolve(), (name, path))  # A file that is matched twice counts once.

        output = self.output.resolve()
        if self.folder.resolve().is_relative_to(output):  # The inputs lie in the output folder too.
            return dict(by_real_path.values())
        return dict(entry for real_path, entry in by_real_path.items() if not real_path.is_relative_to(output))

    def further_files(self) -> list[Path]:
        """The files that the finalize stage reads."""
        if self.workflow.further_files is None:
            return []
        return self.workflow.further_files(self)

    def asks_for(self, names: Collection[str]) -> set[str]:
        """Those of these file names that `database.files` would match, whether or not they exist."""
        wanted: set[str] = set()
        for pattern in self.database.files or []:
            wanted.update(names_matching(pattern, names))
        return wanted

    def database_identity(self) -> dict[str, Any]:
        """All that may not change while the database exists."""
        lasting = self.database.model_dump(exclude={"samples": True, "files": True, "grow": GOAL_KEYS})
        settings = self._by_content(lasting)
        if not self.database.uses_gpu:  # Databases that were made on a CPU do not record it.
            settings.pop("device", None)
        source = "samples" if self.database.samples else "files"
        return {
            "workflow": self.name,
            identity.PHYSICS_VERSION: self.workflow.physics_version,
            "database": {"source": source, **settings},
        }

    def given_settings(self) -> dict[str, Any]:
        """The keys that a job has beside `from`, as a database would store them."""
        assert self.origin is not None
        return self._by_content(self.database.model_dump(include=set(self.origin.given)))

    def train_identity(self) -> dict[str, Any]:
        """The settings whose change asks for a new model."""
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
        file, member = locate(value)
        if member:
            return f"{self._by_content(file)} {member}"
        files = [value]
        if value.is_dir():
            files = sorted(path for path in value.rglob("*") if path.is_file())
        return identity.CHECKSUM + digest.of_value([digest.of_file(path) for path in files])

    def as_table(self) -> dict[str, Any]:
        """The job as JSON values, for `job_from_table`."""
        database = self.database.model_dump(mode="json", exclude_unset=True)
        if self.origin:
            database = self.database.model_dump(mode="json", include=set(self.origin.given))
            database[FROM] = list(self.sources)
        return {
            "workflow": self.name,
            "output": str(self.output),
            "database": database,
            "train": self.train.model_dump(mode="json", exclude_unset=True),
            "cluster": self.cluster.model_dump(mode="json", exclude_unset=True),
        }
