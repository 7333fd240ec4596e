"""Models of the outputs, and of where the oracle fails."""
