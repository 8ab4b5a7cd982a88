"""Symbolic arithmetic on sizes and other small tensors, as far as they are known while tracing."""
