"""Plain data: sentences, episodes, sampling and file formats. Nothing here imports torch."""
