"""Training networks with JAX.

`mlp` and `images` are the two loops. They share `schedule` (the learning rate), `run`
(resuming and progress) and `checkpoint`.
"""
