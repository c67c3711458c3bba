"""The processes that train one network together, and how they share a batch.

Each process reads only its own blocks of rows. The parts of a batch that they hold are then put
together, so the batches are the same for any number of processes. Every device works out the
gradient of an equal slice, and holds all of the weights.
"""

import math
import zlib
from dataclasses import dataclass
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tyndall.core.choices import Device
from tyndall.surrogates.arrays import AnyArray
from tyndall.surrogates.jax_devices import local_devices

Tree = TypeVar("Tree")


@dataclass(frozen=True)
class Team:
    """This process's place among those of `jax.distributed`. All must make the same calls, in the same order.

    Attributes:
        rank: its number, counted from 0.
        size: how many processes there are.
    """

    rank: int
    size: int

    @property
    def is_leader(self) -> bool:
        """Whether this is the one process that keeps the checkpoints and the history."""
        return self.rank == 0

    def own_blocks(self, blocks: int) -> range:
        """Which of that many blocks of rows this process alone reads.

        They are neighbours, since a block that is left after a mask may draw on two stored ones.
        """
        start = math.ceil(blocks * self.rank / self.size)
        stop = math.ceil(blocks * (self.rank + 1) / self.size)
        return range(start, stop)

    def mesh(self, device: Device) -> Mesh:
        """The devices of that kind, of all the processes."""
        devices = local_devices(device)
        if self.size > 1:
            devices = jax.devices(device)
        return Mesh(np.array(devices), ("data",))

    def joined(self, part: AnyArray) -> AnyArray:
        """The array of which each process has filled in its own entries, and left the others zero."""
        if self.size == 1:
            return part
        # A sum of bytes is exact for any type. JAX would round a float64.
        own_bytes = np.frombuffer(part.tobytes(), np.uint8)
        by_process = Mesh(np.array(jax.devices()).reshape(self.size, -1), ("process", "device"))
        stacked = jax.make_array_from_process_local_data(
            NamedSharding(by_process, PartitionSpec("process")), own_bytes[None]
        )
        total = jax.jit(_sum_of_bytes, out_shardings=NamedSharding(by_process, PartitionSpec()))(stacked)
        return np.asarray(total).view(part.dtype).reshape(part.shape)

    def from_leader(self, value: jax.typing.ArrayLike) -> AnyArray:
        """The leader's `value`. That of the others gives only the shape and the type."""
        array = np.asarray(value)
        if not self.is_leader:
            array = np.zeros_like(array)
        return self.joined(array)

    def in_agreement(self, tree: Tree) -> Tree:
        """Arrays that are `on_every_device`, with the leader's values if any process has come to differ.

        Each process updates its own copy of the weights, and unlike processors round differently.
        """
        if self.size == 1:
            return tree
        checksums = np.zeros(self.size, np.int64)
        checksums[self.rank] = sum(zlib.crc32(np.asarray(array).tobytes()) for array in jax.tree.leaves(tree))
        if len(set(self.joined(checksums))) == 1:
            return tree
        return jax.tree.map(lambda array: _placed(self.from_leader(array), array.sharding), tree)


ALONE = Team(rank=0, size=1)
"""A process that trains by itself."""


def _sum_of_bytes(stacked: jax.Array) -> jax.Array:
    return stacked.sum(axis=0, dtype=jnp.uint8)


def on_every_device(tree: Tree, mesh: Mesh) -> Tree:
    """The NumPy arrays of `tree`, which all processes have alike, with a copy on each device."""
    sharding = NamedSharding(mesh, PartitionSpec())
    return jax.tree.map(lambda array: _placed(array, sharding), tree)


def own_copy(tree: Tree) -> Tree:
    """Arrays that are `on_every_device`, for work that this process does alone."""
    return jax.tree.map(lambda array: array.addressable_data(0), tree)


def split_over_devices(array: AnyArray, mesh: Mesh, axis: int = 0) -> jax.Array:
    """An equal slice along `axis` for each device. The last row is repeated to make them equal."""
    rows = array.shape[axis]
    padding = [(0, 0)] * array.ndim
    padding[axis] = (0, math.ceil(rows / mesh.size) * mesh.size - rows)
    axes_before = [None] * axis
    sharding = NamedSharding(mesh, PartitionSpec(*axes_before, "data"))
    return _placed(np.pad(array, padding, mode="edge"), sharding)


def mean_without_padding(values: jax.Array, rows: int) -> jax.Array:
    """The mean of the first `rows` rows, which leaves out those that `split_over_devices` added."""
    if rows == len(values):
        return jnp.mean(values)
    row_numbers = jnp.indices(values.shape)[0]
    return jnp.mean(values, where=row_numbers < rows)


def _placed(array: AnyArray, sharding: NamedSharding) -> jax.Array:
    return jax.make_array_from_callback(array.shape, sharding, lambda place: array[place])
