"""The physics and statistics of `npf`, which its commands and its job share."""
