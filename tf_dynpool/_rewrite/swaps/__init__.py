"""The pass behind `fast_ops()`. It swaps stock pools, resizes, crops and warps for our ops."""
