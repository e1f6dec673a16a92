"""Reads a study from a folder or a listing of files, in whatever form its gaze is kept."""
