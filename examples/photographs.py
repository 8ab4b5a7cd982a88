"""Labelled patches of the photographs that come with scikit-image."""

import numpy as np
import tensorflow as tf
from skimage import data

import tf_dynpool as dp

LOADERS = (data.astronaut, data.chelsea, data.coffee, data.rocket)
CLASSES = len(LOADERS)
PATCH = 48


class Photographs:
    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._images = [dp.resize(load(), scale=0.4) / 64 - 2 for load in LOADERS]

    def sample(self, count: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Random patches, and which photograph each came from."""
        labels = self._rng.integers(CLASSES, size=count)
        patches = []
        for label in labels:
            top, left = self._rng.integers(np.subtract(self._images[label].shape[:2], PATCH))
            patches.append(self._images[label][top : top + PATCH, left : left + PATCH])
        return tf.stack(patches), tf.constant(labels)
