"""The options of the physical chain, which every command and the job share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from tyndall.io.config import Settings, from_keywords
from tyndall.kernels.soot_materials import COATING_INDEX, SOOT_INDEX

_IndexPart = Annotated[float, Field(ge=0, le=5)]
Index = Annotated[list[_IndexPart], Field(min_length=2, max_length=2)]
"""A refractive index as [n, k]."""


class ChainSettings(Settings):
    """The options of every SP2 command, and keys of the job's `[database]`."""

    calibration: Path | None = None
    ini: Path | None = None
    sample_rate_hz: float | None = Field(None, ge=1e4, le=1e9)
    profile: Literal["measured", "gaussian"] = "measured"
    leo_level: float = Field(0.05, ge=0.005, le=0.5)
    m_core: Index = [SOOT_INDEX.real, SOOT_INDEX.imag]
    m_shell: Index = [COATING_INDEX.real, COATING_INDEX.imag]

    def physical_choices(self) -> dict[str, Any]:
        """The choices that every output names."""
        return self.model_dump(include={"profile", "leo_level", "m_core", "m_shell"})


def chain_settings(
    *,
    calibration: str | Path | None,
    ini: str | Path | None,
    sample_rate_hz: float | None,
    profile: str | None,
    leo_level: float | None,
    m_core: complex | None,
    m_shell: complex | None,
) -> ChainSettings:
    """The settings from a call's arguments.

    None means that an option was not given, which is not the same as giving its default: a model
    brings its own refractive indices, and refuses only others that were given.
    """
    options = {
        "calibration": calibration,
        "ini": ini,
        "sample_rate_hz": sample_rate_hz,
        "profile": profile,
        "leo_level": leo_level,
        "m_core": _as_n_and_k(m_core),
        "m_shell": _as_n_and_k(m_shell),
    }
    return from_keywords(ChainSettings, options, "sp2")


def _as_n_and_k(index: object) -> object:
    if isinstance(index, complex | float):
        return [index.real, index.imag]
    return index
