"""Standardising columns. A model's `shift` and `scale` list its inputs first, then its targets."""

from tyndall.surrogates.arrays import Array


def standardised(rows: Array, shift: Array, scale: Array) -> Array:
    """(rows - shift) / scale, for inputs alone or for inputs with their targets beside them."""
    columns = rows.shape[1]
    return (rows - shift[:columns]) / scale[:columns]


def in_target_units(predicted: Array, shift: Array, scale: Array) -> Array:
    """Standardised predictions, taken back to the units of the targets."""
    first_target = len(shift) - predicted.shape[1]
    return predicted * scale[first_target:] + shift[first_target:]
