"""Swaps the stock projective transform for our warp."""

import tensorflow as tf

from tf_dynpool._rewrite.equivalents import WARPS, warp_as_stock
from tf_dynpool._rewrite.swaps.fallbacks import with_gradient_of
from tf_dynpool._rewrite.swaps.swapper import Swapper, swap


@swap(*WARPS)
def _warp(swapper: Swapper, op: tf.Operation) -> tf.Tensor:
    warped = warp_as_stock(op, *op.inputs)
    # The stock gradient is a warp by the inverse transform. That is mathematically wrong, but a
    # swap must not change results.
    return with_gradient_of(op, warped) if warped.dtype.is_floating else warped
