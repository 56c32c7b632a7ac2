"""ProML, of Chen, Zheng and Yang (2023): prompted word vectors and their nearest neighbours."""
