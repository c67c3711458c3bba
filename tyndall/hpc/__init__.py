"""Where work runs and how it survives.

This layer sees block numbers and functions that return arrays, and no physics.

What is stored:
    layout     the variables of a database
    store      its Zarr group, and the markers that say which chunks are whole
    metadata   the files that describe that group
    parts      blocks that wait to be packed into chunks
    database   how blocks become chunks, for both `simulated` and `archive` databases
    folder     checks on the output folder, which `lock` keeps to one writer

Where it runs:
    build      brings a database to completion
    runner     runs tasks, and tries them again after a fault
    cluster    opens the cluster that `settings` describes: `local`, `slurm` or a running one
    workers    watches an open cluster
"""
