"""Random numbers and float32 functions without library calls or branches. Tests hold each stated bound."""

import numpy as np

from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, bits_of, from_bits, to_float, word

_ONE = 0x3F800000
_ROOT_HALF = 0x3F3504F3
_MANTISSA = 0x007FFFFF

State = tuple[Lanes, Lanes, Lanes, Lanes]


@inline
def _mix(z: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser, a bijection."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def first_seed(key: np.uint64, case: int, chunk: int) -> np.uint64:
    """A seed that depends on these numbers alone, not on the thread that asks."""
    return _mix(_mix(key + np.uint64(case)) + np.uint64(chunk))


@inline
def next_word(seed: np.uint64) -> tuple[np.uint32, np.uint64]:
    """A word of generator state, and the seed for the next."""
    seed = seed + np.uint64(0x9E3779B97F4A7C15)
    return np.uint32(_mix(seed) >> np.uint64(32)), seed


@inline
def uniform(state: State) -> tuple[Lanes, State]:
    """A draw from xoshiro128+ (Blackman and Vigna, 2021): (top 23 bits + 1/2) / 2**23, so never 0 or 1."""
    a, b, c, d = state
    draw = from_bits((word(a + d) >> 9) | _ONE) - (1.0 - 2.0**-24)
    c, d = word(c ^ a), word(d ^ b)
    return draw, (word(a ^ d), word(b ^ c), word(c ^ (b << 9)), word((d << 11) | (d >> 21)))


@inline
def negative_log(u: Lanes) -> Lanes:
    """-ln(u) for 0 < u < 1, within a relative 1.5e-6, and so always above 0."""
    bits = bits_of(u) + (_ONE - _ROOT_HALF)
    x = from_bits((bits & _MANTISSA) + _ROOT_HALF) - 1.0  # u = 2**exponent (1 + x), with 1 + x in [0.707, 1.414)
    square = x * x
    high = (-0.204963261 + 0.186678605 * x) - 0.118961278 * square
    series = (-1.00000097 + 0.500011129 * x) + square * ((-0.33314509 + 0.249097436 * x) + square * high)
    return x * series + 0.693147181 * (127.0 - to_float(bits >> 23))


@inline
def azimuth_cosine(u: Lanes) -> Lanes:
    """sin(pi (u - 1/2)) within 1.5e-6, which for a uniform u is the cosine of a uniform angle."""
    x = u - 0.5
    square = x * x
    return x * (3.1415897 + square * (-5.16736781 + square * (2.54360494 - 0.558396009 * square)))


@inline
def sech_deficit(x: Lanes) -> Lanes:
    """1 - 1/cosh(x) for |x| <= 1, within a relative 1e-6."""
    square = x * x
    excess = square * (1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320))))
    return excess / (1.0 + excess)
