"""Keras 3 layers. Those named like Keras's own take the same config and give the same results."""

from tf_dynpool.layers._adaptive import (
    AdaptiveAveragePooling1D,
    AdaptiveAveragePooling2D,
    AdaptiveAveragePooling3D,
    AdaptiveMaxPooling1D,
    AdaptiveMaxPooling2D,
    AdaptiveMaxPooling3D,
    SpatialPyramidPooling2D,
)
from tf_dynpool.layers._pooling import (
    AveragePooling1D,
    AveragePooling2D,
    AveragePooling3D,
    MaxPooling1D,
    MaxPooling2D,
    MaxPooling3D,
)
from tf_dynpool.layers._random_affine import RandomAffine
from tf_dynpool.layers._random_crop import RandomResizedCrop
from tf_dynpool.layers._random_resize import RandomResize
from tf_dynpool.layers._resize_like import ResizeLike
from tf_dynpool.layers._resizing import Resizing
from tf_dynpool.layers._roi_align import RoiAlign
from tf_dynpool.layers._unpooling import MaxPoolingWithArgmax2D, MaxUnpooling2D
from tf_dynpool.layers._upsampling import UpSampling1D, UpSampling2D, UpSampling3D

# Keras's short names.
AvgPool1D, AvgPool2D, AvgPool3D = AveragePooling1D, AveragePooling2D, AveragePooling3D
MaxPool1D, MaxPool2D, MaxPool3D = MaxPooling1D, MaxPooling2D, MaxPooling3D

__all__ = [
    "AdaptiveAveragePooling1D",
    "AdaptiveAveragePooling2D",
    "AdaptiveAveragePooling3D",
    "AdaptiveMaxPooling1D",
    "AdaptiveMaxPooling2D",
    "AdaptiveMaxPooling3D",
    "AveragePooling1D",
    "AveragePooling2D",
    "AveragePooling3D",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MaxPooling1D",
    "MaxPooling2D",
    "MaxPooling3D",
    "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
    "RandomAffine",
    "RandomResize",
    "RandomResizedCrop",
    "ResizeLike",
    "Resizing",
    "RoiAlign",
    "SpatialPyramidPooling2D",
    "UpSampling1D",
    "UpSampling2D",
    "UpSampling3D",
]
