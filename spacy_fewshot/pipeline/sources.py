Examples = Terms = object
def read_docs(e, m): return list(e)
def read_terms(t): return []
