"""A local page that learns from each answer: `spacy-fewshot teach`."""
