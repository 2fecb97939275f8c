"""Checkpoints: a run as it stands at a barrier, in a form that depends on neither the mode nor the workers."""
