"""Pooling, resizing and warping for TensorFlow, with the geometry as tensors."""

from tf_dynpool import layers, raw_ops
from tf_dynpool._api.adaptive_pooling import (
    adaptive_avg_pool,
    adaptive_max_pool,
    spatial_pyramid_pool,
)
from tf_dynpool._api.average_pooling import avg_pool, avg_pool1d, avg_pool2d, avg_pool3d
from tf_dynpool._api.buckets import bucket_model, bucket_sizes, bucketed
from tf_dynpool._api.crops import crop_and_resize, roi_align
from tf_dynpool._api.fast import fast_ops
from tf_dynpool._api.letterbox import letterbox_box, resize_with_pad
from tf_dynpool._api.max_pooling import max_pool, max_pool1d, max_pool2d, max_pool3d
from tf_dynpool._api.min_pooling import min_pool, min_pool1d, min_pool2d, min_pool3d
from tf_dynpool._api.output_shape import pool_output_shape
from tf_dynpool._api.pyramids import multilevel_roi_align
from tf_dynpool._api.resizing import resize, resize_bilinear
from tf_dynpool._api.resizing_nd import resize1d, resize3d
from tf_dynpool._api.unpooling import max_pool_with_argmax, max_unpool
from tf_dynpool._api.warps import affine_grid, grid_sample, warp
from tf_dynpool._loader import build_info
from tf_dynpool._ops import families as _families  # noqa: F401  (registers)
from tf_dynpool._rewrite.repairs.refusal import BoundedShapeWarning
from tf_dynpool._stock.scope import stock_ops

__all__ = [
    "BoundedShapeWarning",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "affine_grid",
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "bucket_model",
    "bucket_sizes",
    "bucketed",
    "build_info",
    "crop_and_resize",
    "fast_ops",
    "grid_sample",
    "layers",
    "letterbox_box",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_pool_with_argmax",
    "max_unpool",
    "min_pool",
    "min_pool1d",
    "min_pool2d",
    "min_pool3d",
    "multilevel_roi_align",
    "pool_output_shape",
    "raw_ops",
    "resize",
    "resize1d",
    "resize3d",
    "resize_bilinear",
    "resize_with_pad",
    "roi_align",
    "spatial_pyramid_pool",
    "stock_ops",
    "warp",
]
