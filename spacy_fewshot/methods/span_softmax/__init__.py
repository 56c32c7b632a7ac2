"""Span softmax, the default method: one softmax per span finds and types mentions together."""
