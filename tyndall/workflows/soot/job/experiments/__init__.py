"""The experiments of Romshoo et al. (2024) on their database.

To theirs we add a hold-out of whole series, and a model on the surrogate's physical features.
Every choice of settings is made within a split's training rows.
"""
