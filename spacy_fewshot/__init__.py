"""Few-shot named entity recognition for spaCy. Entry points register the factories."""
