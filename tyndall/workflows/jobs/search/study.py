"""Optuna's studies, which here live in memory for one decision. `board` is what lasts."""

import optuna


def new_study(sampler: optuna.samplers.BaseSampler | None = None) -> optuna.Study:
    """A study that minimises. Optuna would announce it on stderr."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
