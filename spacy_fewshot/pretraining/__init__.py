"""Pretraining. Nothing here imports spaCy."""
