"""The working loop: build, tag, evaluate, suggest and convert."""
