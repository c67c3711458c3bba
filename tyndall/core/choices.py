"""What the settings of every layer have in common."""

from typing import Any, Literal

Device = Literal["cpu", "cuda"]

STRICT: Any = {"extra": "forbid", "frozen": True, "allow_inf_nan": False}
"""The pydantic configuration of all settings: no unknown key, no later change, and no NaN."""
