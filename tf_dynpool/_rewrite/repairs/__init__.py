"""Rebuilds a compiled function on static buffers. docs/maintainers/rewriter.md has the design.

The modules of this package use these terms:

- A *bounded* size is known only at runtime, but has an upper limit, its *capacity*. A bounded
  tensor has at least one such size.
- A *buffer* is the tensor of static shape that holds a bounded tensor. Its *extents* are the
  capacities of the tensor's *true sizes*. Whatever lies beyond the true sizes is *padding*.
- A *repair* rebuilds a function op by op on buffers, so that XLA compiles a static program. A
  *rule* does that for one type of op.
- An *item* represents a tensor of the user's function during a repair. Most items are a `Value`,
  which is a buffer with its true sizes. `sizes/values.py` defines the kinds of item.
- A *symbol* is an expression for a number that is not known while tracing (`sizes/symbols.py`).
  XLA *folds* an expression if it evaluates it at compile time.
- To *join* axes is to give them the same size, with a runtime check that their sizes agree.
- A *dry run* builds a branch or loop body only to learn the shapes of its results.
- A *bucket* is one of the sizes to which `bucketed` pads an axis, so that inputs of similar size
  share a compilation.
- A *stock* op is one of TensorFlow's built-in ops, and *our* ops are those of tf_dynpool. The
  *geometry* of one of our ops is its window sizes, strides, output size, boxes and the like.
"""
