"""Video decoding, the gaze table and the readers that fill it."""
