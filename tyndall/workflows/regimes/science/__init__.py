"""The physics and statistics of `regimes`, which its commands and its job share."""
