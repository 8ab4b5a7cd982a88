"""Two passes that rewrite traced graphs. docs/maintainers/rewriter.md explains the design.

- `swaps` implements `fast_ops()`. A *swap* replaces a stock op, one that is built into TensorFlow,
  with our equivalent.
- `repairs` implements `size_bound` and `bucketed`. A *bounded* tensor has sizes that are known only
  at run time, up to a bound. A *repair* rebuilds a function so that each such tensor is held in a
  *buffer* of static shape, with its true sizes beside it.

`buckets` decides how a `bucketed` function is traced. A *bucket* is a range of sizes that are all
padded to the same size, and so share one compilation. `sizes` is the symbolic arithmetic on sizes
that both passes use.
"""
