"""tf.data and tf.distribute give the results of a single device."""

import contextlib
import json
import os
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import assert_identical
from support.distributed_training import train
from support.processes import run_python

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only


def train_in_a_process(setup, strategy, last="", **environ):
    program = f"""
        import tensorflow as tf
        tf.config.set_visible_devices([], "GPU")
        {setup}
        strategy = tf.distribute.{strategy}
        assert strategy.num_replicas_in_sync == 2
        from support.distributed_training import train
        print([train(strategy, compiled).tolist() for compiled in (False, True)])
        {last}
    """
    return json.loads(run_python(program, **environ))


def free_loopback_addresses(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]


class ParallelTest(parameterized.TestCase):
    def assert_like_one_device(self, weights):
        expected = train(tf.distribute.get_strategy(), False)
        untrained = np.random.default_rng(0).standard_normal(expected.shape)
        self.assertGreater(np.abs(expected - untrained).max(), 0.01)
        for actual in weights:
            np.testing.assert_allclose(actual, expected, atol=1e-5)

    def test_parallel_map(self):
        def augment(index):
            image = tf.random.stateless_uniform([90 + index, 200 - index, 3], [index, 0])
            resized = dp.layers.Resizing(40, 40)(
                dp.resize(image, scale=1 + index / 16), [index + 9, 50]
            )
            return dp.adaptive_avg_pool(dp.max_pool2d(resized[None], index % 5 + 1, 1, "SAME"), 7)

        indices = tf.range(48)
        dataset = tf.data.Dataset.from_tensor_slices(indices).map(augment, num_parallel_calls=8)
        for index, actual in zip(indices, dataset.prefetch(4), strict=True):
            assert_identical(actual, augment(index))

    def test_mirrored_strategy(self):
        setup = (
            "tf.config.set_logical_device_configuration(tf.config.list_physical_devices('CPU')[0], "
            "[tf.config.LogicalDeviceConfiguration()] * 2)"
        )
        self.assert_like_one_device(
            train_in_a_process(setup, "MirroredStrategy(['CPU:0', 'CPU:1'])")
        )

    def test_two_workers(self):
        cluster = {"worker": free_loopback_addresses(2)}

        def worker(index):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            # Neither may exit while the other still fetches from it, so both open one pipe.
            meet = f"import signal; signal.alarm(120); open('{folder}/pipe', '{'rw'[index]}')"
            return train_in_a_process(
                "", "MultiWorkerMirroredStrategy()", meet, TF_CONFIG=config, no_proxy="127.0.0.1"
            )

        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
            os.mkfifo(f"{folder}/pipe")
            for weights in pool.map(worker, range(2)):
                self.assert_like_one_device(weights)
