"""Training a network: the loop, its optimiser, its schedule and its checkpoints."""
