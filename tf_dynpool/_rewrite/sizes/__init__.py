"""Sizes and other small tensors, worked out as far as they are known while tracing."""
