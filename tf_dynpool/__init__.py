"""Max pooling and bilinear resizing for TensorFlow, with the geometry as tensors."""

from tf_dynpool import _gradients, raw_ops  # noqa: F401  (_gradients registers itself)
from tf_dynpool._loader import build_info
from tf_dynpool._pooling import max_pool2d, pool_output_shape
from tf_dynpool._resizing import resize, resize_bilinear

__all__ = [
    "build_info",
    "max_pool2d",
    "pool_output_shape",
    "raw_ops",
    "resize",
    "resize_bilinear",
]
