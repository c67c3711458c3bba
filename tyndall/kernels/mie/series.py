"""One order of the Mie series (Bohren and Huffman, 1983, chapter 4), in forms that neither overflow nor cancel.

psi and xi are the Riccati-Bessel functions of the first and third kind. A `slope` is a logarithmic derivative
such as psi'/psi, and `step` is the order divided by the argument.
"""

import numpy as np

from tyndall.kernels.backend.complex_lanes import dot, join, norm
from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes


@inline
def orders_needed(x: Lanes) -> Lanes:
    """Wiscombe's rule with four more terms, which backscatter needs."""
    return x + 4.05 * x ** (1 / 3) + 6.0


def orders_reached(x: Lanes) -> Lanes:
    """`orders_needed`, less those that a strongly absorbing host never lets reach the sphere.

    Order j is weakened by exp(-j**2 Im x / |x|**2), and xi would overflow far past the exp(-50) that is kept.
    """
    size = abs(x)
    if x.dtype.kind != "c":
        return orders_needed(size)
    reached = size * np.sqrt(50.0 / np.maximum(x.imag, 100.0)) + 6.0
    return np.where(x.imag > 100.0, reached, orders_needed(size))


@inline
def recurrence_start(orders: float, argument: float) -> int:
    """Where a downward recurrence may start from nothing.

    Its error falls like an Airy function past the turning point, which is |argument|**(1/3) orders wide.
    """
    return int(max(orders + 2.0, argument + 7.5 * argument ** (1 / 3) + 6.0))


@inline
def psi_slope_below(slope: Lanes, step: Lanes) -> Lanes:
    """psi'/psi one order down, the stable direction. The tiny term keeps an exact zero of psi finite."""
    return step - 1.0 / (slope + step + 1e-100)


@inline
def xi_slope_above(slope: Lanes, step: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """xi'/xi at an order from its value one below, then the growth of xi between the two, and its inverse."""
    growth = step - slope
    shrink = 1.0 / growth
    return shrink - step, growth, shrink


@inline
def psi_from_xi(psi_slope: Lanes, step: Lanes, xi: Lanes, xi_below: Lanes) -> Lanes:
    """psi by the Wronskian, which holds at any order, unlike its own upward recurrence."""
    inverse = 1.0 / (xi_below - (psi_slope + step) * xi)
    return join(-inverse.imag, inverse.real)


@inline
def coefficient(
    surface: Lanes, psi_slope: Lanes, step: Lanes, psi: Lanes, xi: Lanes, xi_below: Lanes, tilt: Lanes
) -> tuple[Lanes, Lanes]:
    """a or b, from the slope of the field just inside the surface, scaled by 1/m for a and by m for b.

    Also the power that flows in through the surface, where the field is 1 / `denominator` by the Wronskian. `tilt` is
    the host's k / n for b, and its negative for a. In a clear host the power is Re(a) - |a|**2, here without the
    subtraction: a small or white sphere would lose it all.
    """
    denominator = (surface + step) * xi - xi_below
    scale = 1.0 / norm(denominator)
    value = (surface - psi_slope) * psi * join(denominator.real * scale, -denominator.imag * scale)
    return value, -(surface.imag + tilt * surface.real) * scale


@inline
def slope_through_shell(
    core: Lanes, transfer: Lanes, psi_inner: Lanes, xi_inner: Lanes, psi_outer: Lanes, xi_outer: Lanes
) -> Lanes:
    """The field's slope at a shell's outer radius, given the slope that the core sets at its inner one.

    Yang (2003), Applied Optics 42, 1710. `transfer` is psi/xi at the inner radius over the same at the outer one.
    It only falls in a thick or absorbing shell, where the functions themselves would overflow.
    """
    regular, outgoing = core - xi_inner, transfer * (core - psi_inner)
    return (regular * psi_outer - outgoing * xi_outer) / (regular - outgoing)


@inline
def asymmetry_term(order: float, a: Lanes, b: Lanes, a_below: Lanes, b_below: Lanes) -> Lanes:
    """What an order adds to g * sum((2j + 1)(|a|**2 + |b|**2)) / 2."""
    pairs = (order * order - 1.0) / order * (dot(a, a_below) + dot(b, b_below))
    return pairs + (2.0 * order + 1.0) / (order * (order + 1.0)) * dot(a, b)


@inline
def angular_functions(order: float, cosine: Lanes, pi: Lanes, pi_below: Lanes) -> tuple[Lanes, Lanes]:
    """tau at this order, and pi at the next."""
    tau = order * cosine * pi - (order + 1.0) * pi_below
    return tau, ((2.0 * order + 1.0) * cosine * pi - (order + 1.0) * pi_below) * (1.0 / order)
