"""Joining the processes of a `Team` through `jax.distributed`. Its ports have no TLS, and no password."""

import os
import signal
from functools import partial

import jax
import jax.extend.backend
import numpy as np

from tyndall.core.choices import Device
from tyndall.surrogates.jax_devices import local_devices
from tyndall.surrogates.training.team import Team


def join_team(rank: int, size: int, coordinator: str, device: Device, interface: str | None = None) -> Team:
    """Wait for all the processes. This must come before any other work with JAX.

    Args:
        rank: this process's number, counted from 0.
        size: how many processes there are.
        coordinator: the "address:port" at which process 0 listens.
        device: the kind that they train on.
        interface: the network over which the gradients go. By default, that of the host's name.
    """
    address = coordinator.rpartition(":")[0]
    os.environ.update(no_grpc_proxy=address)  # Or JAX would connect through a site's web proxy.
    jax.distributed.initialize(
        coordinator,
        num_processes=size,
        process_id=rank,
        coordinator_bind_address=coordinator,  # JAX would listen on every interface.
        cluster_detection_method="deactivate",  # Under Slurm it would keep to one GPU of the node.
    )
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # JAX has taken it over, and would outlast a walltime or scancel.
    if interface:
        _keep_to(interface)
    local_devices(device)
    team = Team(rank, size)
    # The first exchange allows the processes only 30 s to meet, so it must not wait for any reading.
    team.joined(np.zeros(1))
    return team


def _keep_to(interface: str) -> None:
    """NCCL, for GPUs, has a variable for this. JAX offers no public way to tell Gloo, for CPUs."""
    from jax._src import distributed, xla_bridge
    from jaxlib import _jax

    os.environ["NCCL_SOCKET_IFNAME"] = f"={interface}"
    collectives = _jax.make_gloo_tcp_collectives(distributed.global_state.client, interface=interface)
    start_cpus = partial(xla_bridge.make_cpu_client, collectives)
    jax.extend.backend.register_backend_factory("cpu", start_cpus, fail_quietly=False)
