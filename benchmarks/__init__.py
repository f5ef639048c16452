"""Measurements on the real stack, with a scripted model that answers at once. Run `scripts/benchmark`."""
