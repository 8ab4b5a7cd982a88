"""Bad input: the class of each error, and what its message names."""

import numpy as np
import tensorflow as tf
from absl.testing import parameterized
from support import MODES, assert_refused, in_mode

import tf_dynpool as dp

X = tf.ones([2, 5, 6, 4])
NONE = tf.zeros([0], tf.int32)


def pool(ksize=2, strides=1, padding="SAME", x=X, **options):
    return dp.max_pool2d(x, ksize, strides, padding, **options)


def pads(top):
    return [[0, 0], [top, 0], [0, 0], [0, 0]]


# Each takes a bad value: a Python one, or a tensor that only the run can read.
BAD_VALUES = (
    (lambda v: pool(ksize=v), 0, "ksize.*0"),
    (lambda v: pool(ksize=v), [2, -1], "ksize.*-1"),
    (lambda v: pool(strides=v), -3, "strides.*-3"),
    (lambda v: pool(dilations=v), 0, "dilations.*0"),
    (lambda v: pool(dilations=v), [1, 1, 1, 2], "dilations must be 1 on the channel"),
    (lambda v: pool(ksize=v), [2, 1, 1, 1], "ksize.*across the batch"),
    (lambda v: pool(ksize=1, strides=v), [1, 1, 1, 2], "equal on the channel axis"),
    (lambda v: pool([1, 2, 2, v], [1, 1, 1, v]), 2, "both channels and space"),
    (lambda v: pool([1, 1, 1, v], [1, 1, 1, v]), 3, "4 channels.*multiple of 3"),
    (lambda v: pool(ksize=v, padding="VALID"), 6, "ksize 6.*height of 5.*SAME"),
    (lambda v: pool(ksize=v, dilations=v), 2**40, "spans more than"),
    (lambda v: pool(padding=pads(v)), 2, "padding must be smaller than the window"),
    (lambda v: pool(padding=pads(v)), -1, "padding.*-1"),
    (lambda v: pool(2**40, padding=[[0, 0], [v, v], [v, v], [0, 0]]), 2**40 - 1, "padding.*limit"),
    (lambda v: pool(padding=v), [[1, 0]] * 4, "padding must be 0 on the batch"),
    (lambda v: dp.adaptive_max_pool(X, v), [2, 0], "output_size.*0"),
    (lambda v: dp.adaptive_avg_pool(X, 2, valid_size=v), [[5, 6], [6, 6]], "valid_size.*image 1"),
    (lambda v: dp.avg_pool3d(X[None], v, 1, "VALID"), 3, "ksize 3.*depth of 2"),
    (lambda v: dp.resize(X, v), [0, 4], r"size.*\[0, 4\]"),
    (lambda v: dp.resize(X, v), [4, -1], r"size.*\[4, -1\]"),
    (lambda v: dp.resize(X, v), [4, 2**32 + 4], "size must be from 1"),
    (lambda v: dp.resize(X, v), [2**31 - 1] * 2, "too large to index"),
    (lambda v: dp.resize(X, scale=v), 0.0, "scale must be positive"),
    (lambda v: dp.resize(X, scale=v), [1.0, float("nan")], "scale must be positive"),
    (lambda v: dp.resize(X, scale=v), 1e30, "scale.*smaller scale"),
    (lambda v: dp.resize(X, [2, 2], valid_size=v), [[5, 6], [5, 7]], r"\[5, 7\] for image 1"),
    (lambda v: dp.resize(X, [2, 2], valid_size=v), [[0, 6], [5, 6]], "valid_size"),
)

BAD_CALLS = (
    (lambda: pool(ksize=2.9), TypeError, "ksize.*2.9"),
    (lambda: pool(ksize="2"), TypeError, "ksize"),
    (lambda: pool(ksize=[2, None]), TypeError, "ksize"),
    (lambda: pool(ksize=[[2, 2]]), TypeError, "ksize"),
    (lambda: pool(ksize=tf.constant(2.5)), TypeError, "ksize.*tf.cast"),
    (lambda: pool(ksize=2**63), ValueError, "ksize"),
    (lambda: pool(ksize=[2, 2, 2]), ValueError, "ksize.*length 1, 2 or 4"),
    (lambda: pool(ksize=[]), ValueError, "ksize.*length 1, 2 or 4"),
    (lambda: pool(ksize=tf.ones([3], tf.int32)), ValueError, "ksize.*length 1, 2 or 4"),
    (lambda: pool(ksize=tf.ones([2, 2], tf.int32)), ValueError, "ksize.*shape"),
    (lambda: pool(ksize=[tf.ones([2], tf.int32)]), ValueError, "ksize.*scalar"),
    (lambda: pool([tf.constant(2), 9], padding="VALID"), ValueError, "ksize 9.*width"),
    (lambda: pool(padding="FULL"), ValueError, "padding.*FULL"),
    (lambda: pool(padding="EXPLICIT"), ValueError, "padding.*EXPLICIT"),
    (lambda: pool(padding=1), ValueError, "padding"),
    (lambda: pool(padding=[[1, 1], [1, 1]]), ValueError, "padding"),
    (lambda: pool(padding=[[0, 0], [1], [1, 1, 1], [0, 0]]), ValueError, "padding"),
    (lambda: pool(padding=tf.zeros([2, 4], tf.int32)), ValueError, "padding"),
    (lambda: pool(data_format="NWC"), ValueError, "data_format.*NWC"),
    (lambda: pool(ceil_mode="yes"), TypeError, "ceil_mode.*yes"),
    (lambda: pool(x=X[0]), ValueError, r"input must have rank 4.*\[5, 6, 4\]"),
    (lambda: pool(x=None), ValueError, "input.*dense tensor"),
    (lambda: dp.avg_pool2d(X > 0, 2, 2, "SAME"), TypeError, "input.*bool"),
    (lambda: pool(x=X[:, :0], padding="VALID"), ValueError, "height of 0"),
    (lambda: dp.pool_output_shape([1, 2], 2, 1, "SAME"), ValueError, "input_shape.*2 axes"),
    (lambda: dp.pool_output_shape([1, -2, 3, 1], 2, 1, "SAME"), ValueError, "input_shape.*-2"),
    (lambda: dp.pool_output_shape(tf.shape(X[0, 0]), 2, 1, "SAME"), ValueError, "input_shape"),
    (lambda: dp.pool_output_shape(4, 2, 1, "SAME"), TypeError, "input_shape.*4"),
    (lambda: dp.resize(X), ValueError, "exactly one of `size` and `scale`"),
    (lambda: dp.resize(X, [2, 2], scale=2), ValueError, "exactly one of `size` and `scale`"),
    (lambda: dp.resize(X, 4), ValueError, "size must be two integers.*4"),
    (lambda: dp.resize(X, [2.5, 2]), TypeError, "size.*2.5"),
    (lambda: dp.resize(X, scale="2"), TypeError, "scale"),
    (lambda: dp.resize(X, scale=[1, 2, 3]), ValueError, "scale"),
    (lambda: dp.resize(X, scale=tf.ones([3])), ValueError, "scale"),
    (lambda: dp.resize(X, scale=2, preserve_aspect_ratio=True), ValueError, "exclude"),
    (lambda: dp.resize(X, [2, 2], valid_size=[[2, 2]]), ValueError, "valid_size.*shape"),
    (lambda: dp.resize(X, [2, 2], valid_size=[[2, 2], [2]]), ValueError, "valid_size"),
    (lambda: dp.resize(X, [2, 2], valid_size=[]), ValueError, "valid_size"),
    (lambda: dp.resize(X, [2, 2], "cubic"), ValueError, "method.*bicubic.*'cubic'"),
    (
        lambda: dp.resize(X, [2, 2], antialias=True, align_corners=True),
        ValueError,
        "antialias is true",
    ),
    (
        lambda: dp.resize(X, [2, 2], "lanczos3", align_corners=True),
        ValueError,
        "align_corners.*lanczos3",
    ),
    (lambda: dp.resize(X, [2, 2], size_bound=tf.constant(4)), TypeError, "size_bound.*tensor"),
    (lambda: dp.resize(X, [2, 2], size_bound=[4, 4, 4]), ValueError, "size_bound.*4, 4, 4"),
    (lambda: dp.resize(X, [2, 9], size_bound=8), ValueError, "exceeds size_bound"),
    (lambda: dp.max_pool1d(X, 2, 1, "SAME"), ValueError, "rank 3.*batch, width, channels"),
    (lambda: dp.max_pool1d(X[0], [2, 2], 1, "SAME"), ValueError, "ksize.*length 1 or 3"),
    (lambda: dp.max_pool3d(X[None], 2, 1, "SAME", "NHWC"), ValueError, "data_format.*NDHWC"),
    (lambda: dp.max_pool(X[0, 0], 2, 1, "SAME"), ValueError, "input.*2 axes"),
    (lambda: dp.avg_pool2d(tf.cast(X, tf.int32), 2, 1, "SAME"), TypeError, "input.*float.*int32"),
    (lambda: dp.avg_pool2d(X, [1, 1, 1, 2], [1, 1, 1, 2], "SAME"), ValueError, "across channels"),
    (lambda: dp.max_pool_with_argmax(X, 2, 1, "SAME", "NHWC", tf.int8), TypeError, "output_dtype"),
    (lambda: dp.adaptive_max_pool(X, [2, 2, 2]), ValueError, "output_size.*length 2"),
    (lambda: dp.adaptive_avg_pool(X[:, :0], 2), ValueError, "input must have a height"),
    (lambda: dp.adaptive_avg_pool(X, 2, valid_size=[[2], [2]]), ValueError, "valid_size.*shape"),
    (lambda: dp.spatial_pyramid_pool(X, [tf.constant(2)]), TypeError, "levels.*Python"),
    (lambda: dp.spatial_pyramid_pool(X, []), ValueError, "levels"),
    (lambda: dp.spatial_pyramid_pool(X, [1], "SUM"), ValueError, "pooling_type.*SUM"),
    (lambda: dp.spatial_pyramid_pool(X[0], [1]), ValueError, "input` must have rank 4"),
    (lambda: dp.resize(X, [2, 2], dtype=tf.string), TypeError, "dtype.*string"),
    (lambda: dp.resize(X[0, 0], [2, 2]), ValueError, "images must have rank 3"),
    (lambda: dp.resize(X[:, :0], [2, 2]), ValueError, "images must have a height"),
    (lambda: dp.resize(tf.ones([1] * 17), [2, 2]), ValueError, "rank 17"),
    (lambda: dp.resize_bilinear(X, [2, 2], True, None, True), ValueError, "align_corners"),
)

POOL = {"ksize": 2, "strides": 1, "dilations": 1, "explicit_paddings": NONE, "padding": "VALID"}
RESIZE = {"size": [3, 3], "valid_size": NONE, "scale": []}
RAW = dp.raw_ops

# Calls that the wrapper would never make. `x` is X, perhaps of a shape unknown while tracing.
BAD_RAW_CALLS = (
    (lambda x: RAW.MaxPoolDynamic(input=x[0], xla_constants=[], **POOL), "rank 4"),
    (lambda x: RAW.AvgPoolDynamicGrad(input=x, grad=x, **POOL), "grad must have the shape"),
    (lambda x: RAW.AvgPoolDynamicGradGrad(grad=x, like=x, **POOL), "like must have"),
    (
        lambda x: RAW.AdaptiveMaxPoolDynamicGrad(input=x, grad=x, output_size=2, valid_size=NONE),
        "grad must have the shape",
    ),
    (lambda x: RAW.MaxPoolDynamicGrad(input=x, grad=x, **POOL), "grad must have the shape"),
    (lambda x: RAW.MaxPoolDynamicGrad(input=x, grad=x[0], **POOL), "grad must have the shape"),
    (
        lambda x: RAW.MaxPoolDynamicGradGrad(input=x, grad=x[1:], like=x[:, 1:, 1:], **POOL),
        "grad must have the shape",
    ),
    (lambda x: RAW.MaxPoolDynamicGradGrad(input=x, grad=x, like=x, **POOL), "like must have"),
    (lambda x: RAW.ResizeBilinearDynamicGradGrad(grad=x, like=x, **RESIZE), "like must have"),
    (
        lambda x: RAW.MaxPoolDynamic(input=x, xla_constants=[], size_bound=[4, 4], **POOL),
        "exceeds size_bound",
    ),
    (lambda x: RAW.PoolOutputShapeDynamic(input_shape=-tf.shape(x), **POOL), "input_shape"),
    (
        lambda x: RAW.ResizeBilinearDynamicGrad(images=x, grad=x, **RESIZE),
        "grad must have the shape",
    ),
    (
        lambda x: RAW.ResizeBilinearDynamic(
            images=x, xla_constants=[], **RESIZE | {"valid_size": 2}
        ),
        "valid_size",
    ),
)
# Those that tracing catches even then.
BAD_RAW_ATTRIBUTES = (
    (
        lambda x: RAW.AvgPoolDynamic(input=x, xla_constants=[], spatial_rank=2**32 + 2, **POOL),
        "spatial_rank must be",
    ),
    (
        lambda x: RAW.MaxPoolDynamic(input=x, xla_constants=[], **POOL | {"padding": "EXPLICIT"}),
        "explicit_paddings",
    ),
    (
        lambda x: RAW.MaxPoolDynamic(input=x, xla_constants=[], size_bound=[9], **POOL),
        "size_bound must be",
    ),
    (
        lambda x: RAW.ResizeBilinearDynamic(
            images=x, xla_constants=[], **RESIZE | {"scale": [np.float64(2)]}
        ),
        "exactly one",
    ),
)


class ErrorTest(parameterized.TestCase):
    @parameterized.product(mode=MODES, case=BAD_VALUES)
    def test_bad_constant(self, mode, case):
        call, value, message = case
        with self.assertRaisesRegex(ValueError, message):
            in_mode(mode, lambda: call(value))()

    @parameterized.product(mode=MODES, case=BAD_VALUES)
    def test_bad_tensor_value(self, mode, case):
        call, value, message = case
        assert_refused(mode, message, lambda: in_mode(mode, call)(tf.constant(value)))

    @parameterized.product(mode=MODES, case=BAD_CALLS)
    def test_bad_call(self, mode, case):
        call, error, message = case
        with self.assertRaisesRegex(error, message):
            in_mode(mode, call)()

    @parameterized.product(mode=MODES, case=BAD_RAW_CALLS)
    def test_kernels_validate_for_themselves(self, mode, case):
        call, message = case
        assert_refused(mode, message, lambda: in_mode(mode, call, [tf.TensorSpec(None)])(X))

    @parameterized.parameters(*BAD_RAW_ATTRIBUTES)
    def test_kernels_validate_their_attributes(self, call, message):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, message):
            call(X)

    @parameterized.parameters(*BAD_RAW_CALLS, *BAD_RAW_ATTRIBUTES)
    def test_shape_functions_validate_for_themselves(self, call, message):
        with self.assertRaisesRegex(ValueError, message):
            tf.function(call).get_concrete_function(tf.TensorSpec(X.shape))

    @parameterized.parameters(*MODES)
    def test_output_too_large_to_allocate(self, mode):
        with self.assertRaisesRegex(tf.errors.ResourceExhaustedError, "this device has"):
            in_mode(mode, dp.resize)(X, tf.constant([2**23, 2**23])).numpy()

    @parameterized.parameters("graph", "compiled")
    def test_channel_window_hidden_in_a_tensor(self, mode):
        with self.assertRaisesRegex(tf.errors.InvalidArgumentError, "Pass them as lists"):
            in_mode(mode, lambda window: pool(window, window))(tf.constant([1, 1, 1, 2]))

    def test_raw_ops_are_keyword_only(self):
        with self.assertRaisesRegex(TypeError, "keyword"):
            RAW.MaxPoolDynamic(X, xla_constants=[], **POOL)
