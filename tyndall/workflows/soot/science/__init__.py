"""The physics and statistics of `soot`, which its commands and its job share."""
