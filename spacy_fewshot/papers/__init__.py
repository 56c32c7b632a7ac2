"""The papers' evaluation protocols and analyses."""
