"""Training networks with JAX.

`mlp` and `images` are the two loops. They share `schedule` (the learning rate), `run`
(resuming and progress), `checkpoint` and `curve` (the history). A `monitor` says what to record.
`stream` and `image_stream` give their batches. A `team` of processes, which meet in `joining`, can share the work.
"""
