"""The predictor interface, its helpers, and how the host runs a predictor."""
