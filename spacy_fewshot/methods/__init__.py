"""The three methods. Each turns a support set into a state, and scores queries against a state.

A state is returned and never kept, so evaluating an episode cannot touch a user's examples.
Nothing here imports spaCy.
"""
