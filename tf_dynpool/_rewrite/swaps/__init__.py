"""The pass of `fast_ops()`, which swaps stock pools, resizes and crops for ours."""
