"""Simulated days: a background, nucleation and growth, and an instrument with its faults.

The class of a day follows from the outcome. Ranges are wide on purpose, from the Arctic to a city.

The shipped model learnt from these days, so the order of the random draws is part of the design.
After any change to a draw, remake the model with `make npf-model`.
"""

from tyndall.workflows.npf.simulator.day import SimulatedDay, simulate_day
from tyndall.workflows.npf.simulator.instrument import Instrument
from tyndall.workflows.npf.simulator.nucleation import Fate, FateKind
from tyndall.workflows.npf.simulator.sampler import Sampler

__all__ = ["Fate", "FateKind", "Instrument", "Sampler", "SimulatedDay", "simulate_day"]
