"""Speed beside each peer, from one run: `python -m benchmarks`."""
