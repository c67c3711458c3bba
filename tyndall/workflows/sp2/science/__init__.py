"""The physics and statistics of `sp2`, which its commands and its job share."""
