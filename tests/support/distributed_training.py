"""A few steps of training, which test_data_and_distribute.py runs under each strategy."""

import numpy as np
import tensorflow as tf

import tf_dynpool as dp

BATCH = 4


def train(strategy, jit_compile):
    """Gives the weights, which do not depend on how the batches are shared out."""
    rng = np.random.default_rng(0)
    with strategy.scope():
        kernel = tf.Variable(rng.standard_normal((3, 3, 3, 4)), dtype=tf.float32)

    @tf.function(jit_compile=jit_compile)
    def gradient(kernel, images, n):
        with tf.GradientTape() as tape:
            tape.watch(kernel)
            x = tf.nn.conv2d(dp.resize(images, [4 * n, 3 * n], size_bound=16), kernel, 1, "SAME")
            x = dp.adaptive_avg_pool(dp.max_pool2d(x, n, 2, "SAME"), 2)
            loss = tf.reduce_sum(x**2) / BATCH
        return tape.gradient(loss, kernel)

    @tf.function
    def step(images, n):
        # Compiled code cannot read a variable on a second logical CPU, even with stock ops.
        shares = strategy.run(lambda *args: gradient(tf.identity(kernel), *args), (images, n))
        return strategy.reduce("SUM", shares, None)

    for n in (2, 4, 3):
        batch = tf.constant(rng.random((BATCH, 9, 7, 3)), tf.float32)
        shares = strategy.experimental_distribute_values_from_function(
            lambda replica: batch[replica.replica_id_in_sync_group :: replica.num_replicas_in_sync]
        )
        kernel.assign_sub(0.001 * step(shares, tf.constant(n)))
    return kernel.numpy()
