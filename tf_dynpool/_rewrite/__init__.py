"""Two passes over traced graphs: `swaps` for `fast_ops()`, and `repairs` for bounded shapes."""
