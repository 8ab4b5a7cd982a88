"""Draws what the functions do to a photograph: python examples/overview_picture.py PICTURE"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import tensorflow as tf
from skimage import data

import tf_dynpool as dp

SIDE = 256


def panels(photo: tf.Tensor) -> dict[str, tf.Tensor]:
    """For a batch of one image with values from 0 to 1."""
    grid = dp.affine_grid(tf.eye(2, 3, [1]), [SIDE, SIDE])
    ripples = 0.04 * tf.sin(12 * grid[..., ::-1])
    cos, sin = np.cos(0.4), np.sin(0.4)
    pooled, argmax = dp.max_pool_with_argmax(photo, 2, 2, "VALID")
    return {
        "the photograph": photo,
        'max_pool2d(x, 9, 1, "SAME")': dp.max_pool2d(photo, 9, 1, "SAME"),
        'avg_pool2d(x, 15, 1, "SAME")': dp.avg_pool2d(photo, 15, 1, "SAME"),
        "adaptive_avg_pool(x, 12)": dp.adaptive_avg_pool(photo, 12),
        "max_unpool (a detail)": dp.max_unpool(pooled, argmax, photo)[:, 36:84, 88:136],
        "resize(x, [256, 128])": dp.resize(photo, [SIDE, SIDE // 2], antialias=True),
        "resize_with_pad(x, 128, 256)": dp.resize_with_pad(photo, SIDE // 2, SIDE),
        "roi_align(x, boxes, [0], 256)": dp.roi_align(photo, [[15, 65, 110, 160]], [0], SIDE),
        "warp(x, matrix)": dp.warp(photo, [[cos, -sin, 60], [sin, cos, -40]]),
        "grid_sample(x, grid)": dp.grid_sample(photo, grid + ripples),
    }


def main(picture: str) -> None:
    photo = dp.resize(data.astronaut()[None], [SIDE, SIDE], antialias=True) / 255
    figure, axes = plt.subplots(2, 5, figsize=(11, 4.9), layout="constrained")
    for axis, (title, images) in zip(axes.flat, panels(photo).items(), strict=True):
        axis.imshow(np.clip(images[0], 0, 1), interpolation="nearest")
        axis.set_title(title, fontsize=9, family="monospace")
        axis.set_axis_off()
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
