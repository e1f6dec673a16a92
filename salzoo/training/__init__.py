"""Fine-tuning, and sharing what comes of it."""
