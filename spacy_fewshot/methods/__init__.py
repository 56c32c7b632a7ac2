"""The three methods, one folder each: `span_softmax` (the default), `three_stage` and `proml`.

A state is returned and never kept, so evaluating an episode cannot touch a user's examples.
Nothing here imports spaCy.
"""
