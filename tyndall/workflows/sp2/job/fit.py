"""Fitting and scoring the model of one task, with the splits and search of Tian et al. (2025)."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.arrays import Array, Mask
from tyndall.kernels.sp2.traces import Signal
from tyndall.surrogates.base import Rows
from tyndall.surrogates.boosting import Boosting, BoostingSettings, fit_boosting
from tyndall.surrogates.search import Search, search
from tyndall.surrogates.splits import held_out
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.records import history_file
from tyndall.workflows.jobs.search.record import record_table
from tyndall.workflows.jobs.trees import fit_trees, in_one_process
from tyndall.workflows.sp2.job.curve import record_task_curve
from tyndall.workflows.sp2.job.rows import inputs_and_targets, sample_particles
from tyndall.workflows.sp2.job.scores import compared_with_leo, evenly, median_score, points, score
from tyndall.workflows.sp2.job.settings import Sp2Stage
from tyndall.workflows.sp2.predictor import Distributed, TaskNotes
from tyndall.workflows.sp2.science.particles import Columns
from tyndall.workflows.sp2.science.windows import TASKS, TRUTH

FEWEST_PARTICLES = 30
_FEWEST_TESTED = 3
_FEWEST_TRAINED = 20
_ENOUGH_FOR_ONE_SPLIT = 5000

_SEARCHED_ROWS = 20_000
_SHAP_ROWS = 300
_PLOTTED_ROWS = 2000
_FEWEST_FILES_FOR_A_CURVE = 20


class _Split(NamedTuple):
    """A model, the settings that its search chose, and its estimates for its test particles."""

    test: Mask
    model: Boosting
    chosen: BoostingSettings
    estimates: Array
    distributed: Distributed | None = None


def fit_task(stage: Sp2Stage, name: str, usable: int) -> tuple[Boosting, TaskNotes] | None:
    """The first split's model, with the scores of all splits. None if the `usable` particles are too few."""
    particles = sample_particles(stage.rows, TASKS[name], usable, stage.job.train.max_rows)
    sample = _Sample(stage, name, particles)
    seeds = sample.split_seeds()
    if not seeds:
        return None
    first = kept(stage, f"{name}, stored split", partial(sample.fit_stored_split, seeds[0]))
    splits = [first]
    for seed in seeds[1:]:
        splits.append(kept(stage, f"{name}, split {seed}", partial(sample.fit_further_split, seed)))
    sample.record_curve(first)
    return first.model, _notes(sample, splits)


class _Sample:
    """The particles of one task that are in memory. Its models learn the labels' logarithms."""

    def __init__(self, stage: Sp2Stage, name: str, particles: Columns) -> None:
        self.stage = stage
        self.settings = stage.job.train
        self.name = name
        self.task = TASKS[name]
        self.particles = particles
        self.x = np.hstack([particles.pop(window) for window in self.task.inputs])
        self.labels = np.column_stack([particles[label] for label in self.task.outputs])
        self.y = np.log(self.labels.astype(float))

    def split_seeds(self) -> list[int]:
        """The seed of each split that leaves enough particles on both sides."""
        count = len(self.x)
        if count < FEWEST_PARTICLES:
            return []
        repeats = self.settings.repeats
        if self.name == TRUTH or count >= _ENOUGH_FOR_ONE_SPLIT:
            repeats = 1
        seeds = []
        for seed in range(repeats):
            if _FEWEST_TESTED <= self._tests(self.particles, seed).sum() <= count - _FEWEST_TRAINED:
                seeds.append(seed)
        return seeds

    def fit_stored_split(self, seed: int) -> _Split:
        """The split whose model is stored, and whose search and history are recorded."""
        test = self._tests(self.particles, seed)
        chosen = self.settings.lightgbm
        if self.settings.search:
            found = self._search(test)
            metric = f"minus the mean absolute error of log {next(iter(self.task.outputs))}"
            record_table(self.stage, self.task.title, found.trials, metric)
            chosen = found.best.model_copy(update={"distributed": chosen.distributed})

        histories = [history_file(self.stage, self.task.title, f"log {label}") for label in self.task.outputs]
        if not chosen.distributed:
            model = fit_trees(self.stage, self.x[~test], self.y[~test], chosen, histories)
            return self._split(test, model, chosen)

        rows = self.stage.rows
        lazy_columns = {str(name): values.data for name, values in rows.variables.items()}
        training = self.task.usable(rows).data & ~self._tests(lazy_columns, seed)
        x, y = inputs_and_targets(rows, self.task, training)
        model = fit_trees(self.stage, x, y, chosen, histories)
        distributed = Distributed(particles=int(training.sum()), workers=model.workers)
        return self._split(test, model, chosen)._replace(distributed=distributed)

    def fit_further_split(self, seed: int) -> _Split:
        """A split that is only scored."""
        test = self._tests(self.particles, seed)
        chosen = in_one_process(self.settings.lightgbm)
        if self.settings.search:
            chosen = self._search(test).best
        return self._split(test, fit_boosting(self.x[~test], self.y[~test], chosen), chosen)

    def record_curve(self, split: _Split) -> None:
        """The error against the number of that split's training particles, with as many trees as its model has."""
        training = ~split.test
        keys = self._files(training, _FEWEST_FILES_FOR_A_CURVE)
        if keys is None:
            keys = self.particles["row_key"][training]
        trees = {"trees": split.model.boosters[0].num_trees(), "patience": None}
        settings = in_one_process(split.chosen).model_copy(update=trees)
        record_task_curve(self.stage, self.task, self.x[training], self.y[training, :1], keys, settings)

    def _tests(self, particles: Columns, seed: int) -> Rows:
        """Which particles test. The mask is lazy if they are."""
        if self.name == TRUTH:
            return particles["unseen"]
        return held_out(particles["row_key"], self.settings.holdout, seed)

    def _files(self, training: Mask, fewest: int) -> NDArray[np.integer] | None:
        """A simulated file's particles share their conditions, so they stay together, if there are files enough."""
        if self.name != TRUTH:
            return None
        files = self.particles["block"][training]
        if len(np.unique(files)) < fewest:
            return None
        return files

    def _search(self, test: Mask) -> Search[BoostingSettings]:
        """On the training particles alone, for the first label."""
        return search(
            self.x[~test],
            self.y[~test, :1],
            in_one_process(self.settings.lightgbm),
            self.settings.search,
            groups=self._files(~test, self.settings.folds),
            folds=self.settings.folds,
            max_rows=_SEARCHED_ROWS,
            client=self.stage.spread,
        )

    def _split(self, test: Mask, model: Boosting, chosen: BoostingSettings) -> _Split:
        return _Split(test, model, chosen, np.exp(model.predict(self.x[test])))


def _notes(sample: _Sample, splits: list[_Split]) -> TaskNotes:
    task = sample.task
    scores = {}
    for column, label in enumerate(task.outputs):
        by_split = [score(split.estimates[:, column], sample.labels[split.test, column]) for split in splits]
        scores[label] = median_score(by_split)

    stored = splits[0]
    test = stored.test
    chosen_values = {key: getattr(stored.chosen, key) for key in sample.settings.search}
    chosen_values["trees"] = stored.model.boosters[0].num_trees()
    maxima = task.window_maxima(sample.x[~test])
    labels = sample.labels[test, 0]
    estimates = stored.estimates[:, 0]
    plotted = evenly(len(estimates), _PLOTTED_ROWS)
    notes = TaskNotes(
        particles=len(sample.x),
        tested=len(estimates),
        splits=len(splits),
        scores=scores,
        settings=chosen_values,
        tops=[maxima.min(axis=0).tolist(), maxima.max(axis=0).tolist()],
        shap=_mean_absolute_shap(stored.model, sample.x[test]),
        points=points([sample.particles[task.size_column][test], labels, estimates], plotted),
    )
    if stored.distributed:
        notes = notes.model_copy(update={"distributed": stored.distributed})
    if sample.name == TRUTH:
        notes = compared_with_leo(notes, labels, estimates, sample.particles["diameter_nm"][test], plotted)
    return notes


def _mean_absolute_shap(model: Boosting, x: Signal) -> list[float]:
    contributions = model.contributions(x[evenly(len(x), _SHAP_ROWS)])
    by_input = contributions[:, :-1]  # The last column is the mean prediction.
    return abs(by_input).mean(axis=0).tolist()
