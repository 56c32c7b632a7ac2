"""More pretraining tasks, labelled by a parser and WordNet on the pretraining data's own text."""
