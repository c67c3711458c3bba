"""Training a classifier of days, and scoring it beside simple baselines on months or years that it has not seen."""

import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.write import write_table
from tyndall.workflows.npf.io import labels
from tyndall.workflows.npf.job import learners as learning
from tyndall.workflows.npf.job.scores import scores
from tyndall.workflows.npf.predictor import CLASSIFIER, SHIPPED, Classifier, smallest_nm
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)

DAYS = "days.csv"
TITLES = {
    "season": "the season alone",
    "one-feature": "one feature",
    "bands": "18 band features",
    "cnn": "the CNN",
    "resnet18": "ResNet-18",
}
"""From the simplest up."""

_FEWEST_DAYS = 5
_SIMULATED_FOLDS = 10


def given_labels(stage: Stage) -> pd.Series:
    path = stage.job.train.labels
    return (
        labels.read_labels(path, stage.job.database.date_order)
        if path
        else pd.Series(index=pd.DatetimeIndex([]), dtype="str")
    )


def _labelled(stage: Stage) -> tuple[learning.Labelled, int]:
    """The days that a classifier would be asked about, and how many more the rule calls bad against their label."""
    if stage.job.database.samples:
        days, ruled = stage.rows, stage.rows["ruled_bad"].to_numpy()
        named = pd.Series(np.array(labels.SIX)[days["label"].to_numpy()])
    else:
        days = stage.products["days"]
        named, ruled = given_labels(stage).reindex(days.indexes["date"]), (days["bad_reason"] != "").to_numpy()
    counts = named[~ruled].value_counts()
    classes = labels.class_set(stage.job.train.classes, list(counts.index))
    for name in [name for name, members in classes.items() if counts.filter(members).sum() < _FEWEST_DAYS]:
        log.warning('The class "%s" is left out: it has fewer than %d usable days.', name, _FEWEST_DAYS)
        del classes[name]
    if len(classes) < 2:
        raise UserError(
            f"{stage.job.path}: training needs two classes of {_FEWEST_DAYS} days each, with both labels and usable "
            f"data. There are: {', '.join(f'{count} {name}' for name, count in counts.items()) or 'none'}."
        )
    y = named.map({label: i for i, members in enumerate(classes.values()) for label in members})
    used, seen = y.notna().to_numpy() & ~ruled, days["picture"].data
    seen = seen[used] if stage.job.database.samples else np.asarray(seen)[used]
    overruled = int((ruled & y.notna() & (named != labels.BAD)).sum())
    return learning.Labelled(seen, days["date"].to_numpy()[used], y[used].to_numpy(int), classes), overruled


def train(stage: Stage, folder: Path) -> None:
    """A site with no labels yet gets the shipped model. Either way its days are classified."""
    if stage.job.database.samples or stage.job.train.labels:
        _fit(stage, folder)
    else:
        shutil.copytree(
            Classifier(stage.job.train.start_from or SHIPPED).folder / CLASSIFIER,
            folder / CLASSIFIER,
            copy_function=shutil.copyfile,
        )
        (folder / CLASSIFIER).chmod(folder.stat().st_mode)
    if stage.job.database.files:
        write_table(Classifier(folder).table(stage.products["days"].drop_vars("plot").load()), folder / DAYS)


def _fit(stage: Stage, folder: Path) -> None:
    settings, simulated, (days, overruled) = stage.job.train, bool(stage.job.database.samples), _labelled(stage)
    events = [name for name, members in days.classes.items() if set(members) & set(labels.EVENTS)]
    events = [labels.canonical(name) for name in settings.events] if settings.events else events
    if not events or set(events) - set(days.classes):
        raise UserError(f"{stage.job.path}: train.events must say which of {', '.join(days.classes)} are events.")
    is_event = np.isin(list(days.classes), events)
    is_quiet = np.array([labels.NONEVENT in members for members in days.classes.values()])
    is_quiet = is_quiet if is_quiet.any() else ~is_event & ~np.isin(list(days.classes), [labels.UNDEFINED, labels.BAD])

    groups = days.dates.astype("M8[M]" if settings.split == "month" else "M8[Y]").view(np.int64)
    fold = groups % (_SIMULATED_FOLDS if simulated else settings.folds)
    if len(set(fold)) < 2:
        fold = np.unique(groups, return_inverse=True)[1] % settings.folds
    if len(set(fold)) < 2:
        raise UserError(
            f"{stage.job.path}: all labelled days are in one {settings.split}, so none can be held out. Add days."
        )
    tests = [fold == number for number in np.unique(fold)[: 1 if simulated else None]]
    tested = np.any(tests, axis=0)

    learners = {name: learning.logistic(days, name) for name in ("season", "one-feature", "bands")}
    if settings.model not in learners:
        learners[settings.model] = (learning.cnn if settings.model == "cnn" else learning.resnet)(days, stage)
    chances, fitted = {name: np.zeros((len(fold), len(days.classes))) for name in learners}, {}
    for done, test in enumerate(tests, start=1):
        for name, learner in learners.items():
            fitted[name] = learner.fit(~test)
            chances[name][test] = learner.predict(fitted[name], test)
        stage.progress("Folds", done, len(tests))
    # Simulated days are plenty, so the model that was scored is the one to keep.
    model = fitted[settings.model] if simulated else learners[settings.model].fit(tested)

    smallest = days.each(smallest_nm)
    notes = learners[settings.model].notes | {
        "model": settings.model,
        "classes": days.classes,
        "events": events,
        "smallest_nm": [float(smallest.min()), float(smallest.max())],
        "simulated": simulated,
        "split": settings.split,
        "days": len(fold),
        "tested": int(tested.sum()),
        "overruled": overruled,
        "scores": {
            name: scores(days.y[tested], each[tested], groups[tested], is_event, is_quiet)
            for name, each in chances.items()
        },
    }
    model.save(folder / CLASSIFIER, notes)
    log.info("%s", verdict(notes))


def verdict(notes: Any) -> str:
    """How the model did, and whether a simpler one did as well."""
    own = notes["scores"][notes["model"]]
    key = "balanced_accuracy" if "balanced_accuracy" in own else "accuracy"
    text = "The {} of {} is {:.2f} (95%: {:.2f} to {:.2f}).".format(
        key.replace("_", " "), TITLES[notes["model"]], *own[key]
    )
    simpler = {
        name: notes["scores"][name][key][0] for name in list(TITLES)[: min(list(TITLES).index(notes["model"]), 3)]
    }
    if (best := max(simpler, key=lambda name: simpler[name])) and simpler[best] >= own[key][0]:
        advice = (
            "These labels follow the season more than the spectra."
            if best == "season"
            else f'Consider model = "{best}".'
        )
        text += f" A simpler model wins on these data: {TITLES[best]}, with {simpler[best]:.2f}. {advice}"
    return text
