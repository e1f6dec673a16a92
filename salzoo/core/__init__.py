"""Specs, discovery, downloads and errors. Nothing here imports torch or numpy."""
