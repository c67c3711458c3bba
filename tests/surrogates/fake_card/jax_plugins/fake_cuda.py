"""A stand-in for JAX's CUDA plugin. JAX finds it when the folder above this one is on the path.

Like the real one, it looks for a card unless `jax_platforms` leaves CUDA out, raises if there is none, and reads its
memory options as it loads. Its card is a second client of the CPU. There is one if FAKE_CARD is set.
"""

import os
import sys

import jax
from jax._src import hardware_utils
from jax.extend.backend import register_backend_factory
from jaxlib import xla_client


def initialize():
    has_card = "FAKE_CARD" in os.environ
    platforms = jax.config.jax_platforms
    if not platforms or "cuda" in platforms:
        print("CARD looked for", file=sys.stderr)
        if not has_card:
            raise RuntimeError("cuInit(0) failed")
    preallocates = xla_client.generate_pjrt_gpu_plugin_options().get("preallocate", True)

    def start():
        print(f"CARD started, preallocating: {preallocates}", file=sys.stderr)
        return xla_client.make_cpu_client()

    hardware_utils.has_visible_nvidia_gpu = lambda: has_card
    register_backend_factory("cuda", start, priority=500, fail_quietly=False)
