"""The Python side of our registered ops: their table, nodes, gradients and vectorization."""
