"""The inputs of the example job."""

from pathlib import Path

from tyndall.workflows.sp2.commands.simulate import simulate


def write_inputs(folder: Path) -> None:
    """Write raw/, a simulated day to try the commands on."""
    simulate(folder / "raw", particles=300)
