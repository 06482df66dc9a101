#!/usr/bin/env bash
# Usage: sbatch texture-core.sbatch JOB
# Runs a job and then `gc` on the cores of one node. For several nodes, give the job file
# `kind = "slurm"` and use `texture-core submit`.
#SBATCH --job-name=texture-core
#SBATCH --cpus-per-task=16
#SBATCH --mem-per-cpu=2G
#SBATCH --time=08:00:00
#SBATCH --signal=B:TERM@120

# `exec` lets the signal above reach the run, which then publishes its finished work.
# Unreadable files (exit status 3) are listed in the store, and are no reason to fail the job.
# If the new model was held back, the job fails with status 4, after `gc`.
exec texture-core-nightly "$1" --workers "$SLURM_CPUS_PER_TASK" --allow-unreadable
