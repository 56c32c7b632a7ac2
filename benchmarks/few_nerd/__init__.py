"""Training and scoring on Few-NERD, under its own protocol."""
