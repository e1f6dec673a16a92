"""For plugin authors: a starting package, and the checks that a model must pass."""
