"""Slurm.

client     runs its commands
queue      reads its queue, and `site` its limits
options    reads sbatch's options
checks     asks whether it would run a job
commands   submits, finds and cancels a folder's jobs, with the help of a `ledger`
script     writes batch scripts, whose processes can keep a `diary`
jobqueue   keeps Dask workers in its jobs
step       makes one call on several nodes, each of which runs `step_process`
"""
