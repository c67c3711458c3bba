"""Learners that know no physics, with their splits, scores and files."""
