"""The physics and statistics of `coating`, which its commands and its job share."""
