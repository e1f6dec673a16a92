"""Checks of datasets, and analyses of stored results."""
