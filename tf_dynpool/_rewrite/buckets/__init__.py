"""Traces a function so that the `repairs` pass compiles it once for each bucket of sizes.

A bucket is a range of sizes that are all padded to the same size.
"""
