"""Runs, the result store, and local and Slurm execution."""
