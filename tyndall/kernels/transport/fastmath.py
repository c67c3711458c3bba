"""Random numbers and float32 functions without library calls or branches. Tests hold each stated bound."""

import numpy as np

from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, bits_of, from_bits, to_float, word

# The layout of a float32.
_MANTISSA_BITS = 23
_MANTISSA_MASK = 0x007FFFFF
_EXPONENT_BIAS = 127.0
_BITS_OF_ONE = 0x3F800000
_BITS_OF_ROOT_HALF = 0x3F3504F3

_LN_2 = 0.693147181

State = tuple[Lanes, Lanes, Lanes, Lanes]
"""The four 32-bit words of a generator."""


@inline
def _mix(z: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014), a bijection."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def first_seed(key: np.uint64, case: int, chunk: int) -> np.uint64:
    """A seed that depends on these numbers alone, not on the thread that asks."""
    return _mix(_mix(key + np.uint64(case)) + np.uint64(chunk))


@inline
def next_word(seed: np.uint64) -> tuple[np.uint32, np.uint64]:
    """One step of SplitMix64: a word of generator state, and the seed for the next."""
    seed = seed + np.uint64(0x9E3779B97F4A7C15)
    return np.uint32(_mix(seed) >> np.uint64(32)), seed


@inline
def uniform(state: State) -> tuple[Lanes, State]:
    """A draw from xoshiro128+ (Blackman and Vigna, 2021), and the next state.

    The draw is (top 23 bits + 1/2) / 2**23, so never 0 or 1.
    """
    s0, s1, s2, s3 = state
    top_bits = word(s0 + s3) >> (32 - _MANTISSA_BITS)
    from_one_to_two = from_bits(top_bits | _BITS_OF_ONE)
    draw = from_one_to_two - (1.0 - 2.0**-24)

    shifted = s1 << 9
    s2 = word(s2 ^ s0)
    s3 = word(s3 ^ s1)
    s1 = word(s1 ^ s2)
    s0 = word(s0 ^ s3)
    s2 = word(s2 ^ shifted)
    s3 = word((s3 << 11) | (s3 >> 21))  # A rotation by 11 bits.
    return draw, (s0, s1, s2, s3)


@inline
def negative_log(u: Lanes) -> Lanes:
    """-ln(u) for 0 < u < 1, within a relative 1.5e-6, and so always above 0."""
    # u = 2**exponent (1 + x), with 1 + x in [0.707, 1.414).
    bits = bits_of(u) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    x = from_bits((bits & _MANTISSA_MASK) + _BITS_OF_ROOT_HALF) - 1.0
    # A polynomial for -ln(1 + x) / x, in pairs of terms that the CPU can work on at once.
    square = x * x
    high = (-0.204963261 + 0.186678605 * x) - 0.118961278 * square
    series = (-1.00000097 + 0.500011129 * x) + square * ((-0.33314509 + 0.249097436 * x) + square * high)
    minus_exponent = _EXPONENT_BIAS - to_float(bits >> _MANTISSA_BITS)
    return x * series + _LN_2 * minus_exponent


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
    cosh_less_one = square * (1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320))))
    return cosh_less_one / (1.0 + cosh_less_one)
