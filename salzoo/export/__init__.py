"""Writes predictions to files: densities, images and overlay videos."""
