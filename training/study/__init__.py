"""The reproducibility study: runs a grid of models, attributes and seeds, and writes the paper's tables."""
