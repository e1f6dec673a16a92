"""Centre bias, gold standard, metrics, calibration and intervals."""
