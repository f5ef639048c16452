"""The main job on a real model. `scripts/real-model` runs it."""
