"""Which particles of a box a database holds, and which block solves each."""

import numpy as np

from tyndall.kernels.arrays import Array, Indices
from tyndall.kernels.sobol import sobol
from tyndall.workflows.jobs.design import SHARE_ON_EACH_FACE, onto_faces
from tyndall.workflows.soot.box import MAX_MONOMERS, Box
from tyndall.workflows.soot.science.particle import INPUTS, Particles, outer_size, subset

# Users often ask for bare soot or for a clear coating, so more rows lie on those two faces.
_SHARE_ON_LOWEST = {"coating_fraction": 0.1, "shell_k": 0.15}

# The density of draws is even in ln(monomers) up to this number, and then falls by this power.
_THINNED_FROM = 60.0
_THINNING_POWER = 0.7

_BLOCKS_PER_GROUP = 16


def draw(box: Box, points: range, seed: int) -> Particles:
    """These points of the box's Sobol design."""
    return particles_at(box, sobol(points, len(INPUTS), seed))


def particles_at(box: Box, points: Array) -> Particles:
    """The particles at any points of the unit cube, given as (rows, `INPUTS`)."""
    uniform = dict(zip(INPUTS, points.T, strict=True))
    particles = {}
    for name, (low, high) in box.ranges.items():
        place = onto_faces(uniform[name], _SHARE_ON_LOWEST.get(name, SHARE_ON_EACH_FACE))
        if name == "core_size":
            particles[name] = np.exp(np.interp(place, [0, 1], np.log([low, high])))
        else:
            particles[name] = low + (high - low) * place
    # How many monomers fit in the box depends on the other inputs.
    particles["monomers"] = _draw_monomers(box, particles, uniform["monomers"])
    return particles


def _draw_monomers(box: Box, particles: Particles, uniform: Array) -> Array:
    """Whole numbers by inverse transform sampling. Large aggregates cost most, and are thinned."""
    fewest, most_in_box = box.monomers
    largest_radius = box.max_k_rg / outer_size(particles)
    most_by_k_rg = box.prefactor * largest_radius ** particles["fractal_dimension"]
    most = np.floor(np.clip(most_by_k_rg, fewest, most_in_box))

    # The grid starts above 1, so that few rows go to single spheres, which Mie theory solves.
    grid = np.geomspace(1.3, MAX_MONOMERS + 1, 2000)
    density = np.maximum(grid / _THINNED_FROM, 1.0) ** -_THINNING_POWER
    cumulative = np.cumsum(density)
    low = np.interp(fewest - 0.5, grid, cumulative)
    high = np.interp(most + 0.5, grid, cumulative)
    monomers = np.interp(low + (high - low) * uniform, cumulative, grid)
    return np.clip(monomers.round(), fewest, most)


def cost_s(box: Box, particles: Particles) -> Array:
    """Roughly the seconds that each particle takes on one core.

    These numbers decide which block holds a point, so to change them is to change databases.
    """
    monomers = particles["monomers"]
    size = outer_size(particles)
    modes_per_monomer = np.select([size < 0.19, size < 0.5], [6, 11], 16)
    unknowns = monomers * modes_per_monomer
    incident_fields = np.minimum(3 * monomers, 2.5 * (box.k_rg(particles) + 3.0) ** 2) + 48
    setting_up = 0.01 + 1e-3 * monomers
    dense_products = 3e-10 * unknowns**2 * incident_fields
    return setting_up + dense_products


def block_points(box: Box, rows: range, block_size: int, seed: int) -> tuple[Indices, Particles]:
    """The numbers of a block's points in the design, and their particles.

    Each group of 16 blocks divides its points so that the blocks cost alike. That depends on no
    other group, so a database can grow.
    """
    group, block_in_group = divmod(rows.start // block_size, _BLOCKS_PER_GROUP)
    group_size = _BLOCKS_PER_GROUP * block_size
    points = range(group * group_size, (group + 1) * group_size)
    particles = draw(box, points, seed)
    block_of_point = _balance(cost_s(box, particles), block_size)
    chosen = np.flatnonzero(block_of_point == block_in_group)[: len(rows)]
    return points.start + chosen, subset(particles, chosen)


def _balance(costs: Array, block_size: int) -> Indices:
    """Each point's block: longest first, to the block with room that has the least work so far."""
    loads = np.zeros(_BLOCKS_PER_GROUP)
    counts = np.zeros(_BLOCKS_PER_GROUP)
    block_of_point = np.empty(len(costs), np.intp)
    for point in np.argsort(-costs, kind="stable"):
        block = np.argmin(np.where(counts < block_size, loads, np.inf))
        block_of_point[point] = block
        loads[block] += costs[point]
        counts[block] += 1
    return block_of_point
