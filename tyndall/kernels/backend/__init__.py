"""What the kernels are built on: compiling, vector lanes, the GPU, and checks of their inputs."""
