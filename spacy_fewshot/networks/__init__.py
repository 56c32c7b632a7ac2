"""The networks, in torch. Nothing here imports spaCy."""
