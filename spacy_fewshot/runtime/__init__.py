"""Checkpoints and the fast inference path. Nothing here imports spaCy."""
