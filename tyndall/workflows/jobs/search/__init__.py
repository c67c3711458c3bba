"""`[train.search]` for networks: successive halving, with a small file for each result.

`settings` and `space` read the table, and `candidates` draws the trials' settings from it. The trials train in
rungs, after each of which `halving` stops the worse half. `board` keeps all that on disk, `trial` does the training,
and `run` hands it to the workers. `record` is what the model keeps, and `progress` what `status` shows.
"""
