"""Whatever converts to TFLite or ONNX also loads there, and gives our results."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import FLOATS, INTEGERS, in_layout, reference
from support.cases import AdaptivePool, Crops, Pool, Resize
from support.runtimes import (
    FORMS,
    RUNTIMES,
    Call,
    RefusedError,
    assert_exports,
    each_export,
    faults,
)

import tf_dynpool as dp

pytestmark = pytest.mark.cpu_only

SLOW_CASES = "everyday_calls_onnx"

DTYPES = (*FLOATS, *INTEGERS, tf.bool)
METHODS = (*reference.METHODS, *reference.PYTORCH_METHODS)
# TFLite has no arithmetic in these.
BEYOND_TFLITE = (tf.float64, tf.uint64)
ONE_PER_CARRIER = (tf.float16, tf.float64, tf.uint8, tf.int32, tf.uint32)
ALL_OR_NOTHING_KNOWN = [case for case in each_export() if case[2].sizes == case[2].geometry]
TILTED = [0.9, 0.2, -1.3, -0.3, 1.1, 0.6, 0.01, -0.02]
RNG = functools.partial(np.random.default_rng, 0)


def values(rng, shape, dtype=tf.float32):
    """Integers fill their whole range."""
    if dtype.is_integer:
        return rng.integers(dtype.min, dtype.max, shape, dtype.as_numpy_dtype, endpoint=True)
    x = rng.uniform(-1, 1, shape)
    return x > 0 if dtype == tf.bool else x.astype(dtype.as_numpy_dtype)


def unpool(x, ksize, **options):
    layout = ("NWC", "NHWC", "NDHWC")[x.shape.rank - 3]
    pooled = dp.max_pool_with_argmax(x, ksize, 1, "SAME", layout, **options)
    return dp.max_unpool(*pooled, x, **options), *pooled


def everyday_calls():
    """One of each translation."""
    rng = RNG()
    x = values(rng, (2, 7, 6, 2))
    sizes, boxes = [[7, 3], [2, 5]], np.float32([[0.5, 1, 6, 2.5], [0, 0.3, 2, 5]])
    indices = np.int64([[[0], [-1], [4], [4]], [[-1], [2], [-1], [0]]])
    return [
        Call("overlaps", unpool, (x,), (3,)),
        Call("whole batch", functools.partial(unpool, include_batch_in_index=True), (x[0],), (2,)),
        Call("skipped", dp.max_unpool, (values(rng, (2, 4, 1)), indices, np.zeros((2, 5, 1), "f"))),
        Call(
            "last",
            functools.partial(dp.max_unpool, accumulate=False),
            (values(rng, (2, 4, 1)), indices, np.zeros((2, 5, 1), "f")),
        ),
        Call("bins", lambda x, n, v: dp.adaptive_avg_pool(x, n, valid_size=v), (x,), (4, sizes)),
        Call(
            "own boxes",
            lambda x, v, box: dp.resize(x, [3, 4], antialias=True, valid_size=v, box=box),
            (np.stack([x] * 3),),
            ([sizes] * 3, np.stack([boxes] * 3)),
        ),
        Call(
            "letterbox",
            lambda x, v: dp.resize_with_pad(x, 8, 9, fill_value=7, valid_size=v, dtype=tf.uint8),
            (values(rng, x.shape, tf.uint8),),
            (sizes,),
            levels=1,
        ),
        Call("grid", dp.grid_sample, (x, values(rng, (2, 3, 4, 2)) * 1.3)),
        Call("warp", lambda x, n: dp.warp(x, TILTED, n, fill_value=[1, 2]), (x,), ([4, 9],)),
        Call("shift", lambda x, n: dp.warp(x, [[1, 0, 2], [0, 1, 0]], n), (x,), ([4, 9],)),
        Call("whole box", lambda x, n: dp.roi_align(x, [[0, 1, 4, 5]], [1], n), (x,), (2,)),
        Call(
            "pyramid of boxes",
            lambda x, box: dp.multilevel_roi_align(
                [x, -x], box, [0, 1], 2, spatial_scales=[1, 0.5], canonical_size=50
            ),
            (x,),
            (boxes,),
        ),
        Call(
            "on the cut-off",
            lambda x, box, n: dp.roi_align(x, box, [0], [3, 1], sampling_ratio=n),
            (np.ones((1, 13, 8, 1), np.float32),),
            ([[3, 2, 17, 4]], 2),
        ),
    ]


def typed_calls(dtype):
    """Each function, with data of that type, and each that takes `dtype` with such a result."""
    rng = RNG()
    x, sizes = values(rng, (2, 5, 6, 2), dtype), [[5, 3], [2, 6]]
    boxes = np.float32([[0, 0.25, 1, 1.5], [0.75, 0, 0.25, 1]])
    pads = [[0, 0], [2, 2], [0, 1], [0, 0]]
    functions = {
        "max": lambda x, n: dp.max_pool2d(x, n, 2, "SAME"),
        "min": lambda x, n: dp.min_pool2d(x, n, 2, "VALID"),
        "dilated max": lambda x, n: dp.max_pool2d(x, [1, 2], 1, "SAME", dilations=n * 3),
        "padded min": lambda x, n: dp.min_pool2d(x, n, 2, pads),
        "argmax": lambda x, n: dp.max_pool_with_argmax(x, n, 2, "SAME", "NCHW", tf.int32),
        "pyramid": lambda x, n: dp.spatial_pyramid_pool(x, [2], valid_size=sizes),
        "nearest": lambda x, n: dp.resize(x, [n, 7], "nearest", data_format="NCHW"),
        "repeated": lambda x, n: dp.resize(x, method="nearest", scale=2),
        "letterbox": lambda x, n: dp.resize_with_pad(x, n, 9, "nearest", fill_value=1e30),
        "own letterbox": lambda x, n: dp.resize_with_pad(
            x, 4, 9, "nearest", fill_value=n, valid_size=sizes
        ),
        "crop": lambda x, n: dp.crop_and_resize(
            x, boxes, [1, 0], [n, 2], "nearest", 1, dtype=dtype
        ),
        "nearest warp": lambda x, n: dp.warp(x, TILTED, [n, 7], "nearest", fill_value=1),
    }
    if dtype != tf.bool:
        functions["bilinear"] = lambda x, n: dp.resize_bilinear(x, [n, 8])
        functions["to int16"] = lambda x, n: dp.resize1d(x, n, "nearest", dtype=tf.int16)
        functions["to uint32"] = lambda x, n: dp.resize1d(x, n, "nearest", dtype=tf.uint32)
    if dtype.is_floating:
        functions["average"] = lambda x, n: dp.avg_pool2d(x, n, 2, "SAME")
        functions["bins"] = dp.adaptive_avg_pool
        functions["lanczos"] = lambda x, n: dp.resize1d(x, n, "lanczos3", True, dtype=dtype)
        functions["gaussian"] = lambda x, n: dp.resize1d(x, n, "gaussian", dtype=dtype)
        functions["roi_align"] = lambda x, n: dp.roi_align(x, boxes * 5, [1, 0], n)
    calls = [Call(name, function, (x,), (3,)) for name, function in functions.items()]
    if dtype.is_integer:
        # Float32 cannot tell these apart in the wider types.
        close = dtype.as_numpy_dtype(dtype.max) - x % 8
        calls.append(Call("close rivals", functions["argmax"], (close,), (3,)))
        edges = [np.nan, np.inf, 0.5, 1.5, 2.5, 300, 7e4, 2**31, 3e9, 2**32, 2**63, 1e19, 2**64]
        floats = np.float32([edges, np.negative(edges)])[..., None]
        saturate = functools.partial(dp.resize1d, method="nearest", dtype=dtype)
        calls.append(Call("saturation", saturate, (floats,), (len(edges),)))
    return calls


def further_calls():
    rng = RNG()
    x, volume = values(rng, (2, 9, 7, 4)), values(rng, (2, 3, 5, 4, 2))
    sizes, box = [[9, 3], [7, 6]], [[0.5, 1, 7, 2.5], [1, 2, 3, 4]]
    functions = {
        "scale": lambda x, n: dp.resize(x, scale=[0.7, tf.cast(n, tf.float32) / 2]),
        "scales": lambda x, n: dp.resize(x, scale=tf.stack([n, 2])),
        "aspect": lambda x, n: dp.resize(x, [n * 4, 20], preserve_aspect_ratio=True),
        "one image": lambda x, n: dp.resize(x[1], [n, 5], "area", valid_size=[4, 6]),
        "shared box": lambda x, n: dp.resize(x, [n, 5], "bicubic", box=box[0], valid_size=sizes),
        "letterbox": lambda x, n: dp.resize_with_pad(x, n * 4, 5, data_format="NCHW", fill_value=n),
        "channels": lambda x, n: dp.max_pool2d(x, [1, 1, 1, n - 1], [1, 1, 1, n - 1], "VALID"),
        "identity": lambda x, n: dp.max_pool_with_argmax(x, n - 2, 1, "VALID"),
        "sparse": lambda x, n: dp.avg_pool2d(x, [1, n - 1], 4, "SAME"),
        "wide max": lambda x, n: dp.max_pool2d(x, n * 30, 2, "SAME"),
        "wide mean": lambda x, n: dp.avg_pool2d(x, n * 30, 2, "SAME"),
        "shape": lambda x, n: dp.pool_output_shape(tf.shape(x), n, 2, "VALID", ceil_mode=True),
        "own bins": lambda x, n: dp.adaptive_max_pool(x, n, "NCHW", valid_size=[[7, 1], [2, 4]]),
    }
    for method in METHODS:
        functions[f"own {method}"] = lambda x, n, method=method: dp.resize(
            x, [n, 8], method, antialias=True, box=box, valid_size=sizes
        )
    calls = [Call(name, function, (x,), (3,)) for name, function in functions.items()]
    for layout in ("NDHWC", "NCDHW"):
        own = {"data_format": layout, "valid_size": [[3, 4, 2], [1, 2, 1]]}
        resize = functools.partial(dp.resize3d, method="area", **own)
        calls.append(Call(f"own {layout}", resize, (volume,), ([2, 5, 3],)))
    return [*calls, Call("volume", unpool, (volume,), (2,))]


def non_finite_calls():
    """Such a value spoils only the results that read it."""
    x = values(RNG(), (2, 9, 7, 1))
    x[0, 0, 0], x[1, 8, 6] = np.nan, np.inf
    sizes, boxes = [[9, 7], [8, 5]], [[-0.5, -0.5, 0.75, 0.75], [1.25, 1.5, 0.25, 0.5]]
    functions = {
        "average": lambda x, n: dp.avg_pool2d(x, n, 2, "SAME", count_include_pad=True),
        "max": lambda x, n: dp.max_pool_with_argmax(x, n, 1, "SAME", dilations=2),
        "bins": lambda x, n: dp.adaptive_avg_pool(x, n + 1, valid_size=sizes),
        "filter": lambda x, n: dp.resize(x, [n, 5], antialias=True, valid_size=sizes),
        "margins": lambda x, n: dp.resize_with_pad(x, n, 9, "area", valid_size=sizes),
        "crop": lambda x, n: dp.crop_and_resize(x, boxes, [0, 1], [n, n], "nearest", np.nan),
        "roi_align": lambda x, n: dp.roi_align(x, np.multiply(boxes, 9), [0, 1], n),
    }
    return [Call(name, function, (x,), (3,)) for name, function in functions.items()]


def calls_without_boxes():
    data = values(RNG(), (2, 5, 6, 2)), np.zeros((0, 4), np.float32), np.zeros(0, np.int32)
    return [Call(f.__name__, f, data, ([3, 2],)) for f in (dp.crop_and_resize, dp.roi_align)]


def random_calls(rng):
    def call(case, function, *geometry):
        geometry = geometry or [np.asarray(value) for value in case.geometry()]
        return Call(f"{len(calls)} {case}", function, (values(rng, case.shape),), geometry, 3e-5)

    calls = []
    for i in range(9):
        case = AdaptivePool.draw(rng) if i % 3 == 0 else Pool.draw(rng, like_stock=i % 3 == 1)
        for pool in (case.minimum if i % 3 == 2 else case.maximum, case.average):
            calls.append(call(case, lambda x, *geometry, pool=pool: pool(*geometry)(x)))
    for method in (*METHODS, "bilinear", "nearest"):
        case = Resize.draw(rng, method, None, rng.random() < 0.4, rng.choice([1, 2, 2, 3]))
        calls.append(call(case, lambda x, size, case=case: case.resize(size)(x)))
    for i in range(2):
        case = Crops.draw(rng)
        for function, boxes in (
            (
                functools.partial(dp.crop_and_resize, method=("bilinear", "nearest")[i]),
                case.fractions(),
            ),
            (
                functools.partial(dp.roi_align, sampling_ratio=2 * i, aligned=rng.random() < 0.5),
                case.boxes,
            ),
        ):

            def crop(x, *geometry, function=function, is_first=case.channels_first):
                return in_layout(lambda x, **layout: function(x, *geometry, **layout), is_first)(x)

            calls.append(call(case, crop, boxes, case.indices, case.size))
    return calls


class RuntimeTest(parameterized.TestCase):
    @parameterized.named_parameters(each_export(quick=("litert_dynamic", "onnx_unknown_sizes")))
    def test_everyday_calls(self, runtime, form):
        assert_exports(runtime, everyday_calls(), form)

    @parameterized.named_parameters(
        case
        for case in each_export(DTYPES, quick=("onnx_static_uint16",))
        if case[2] == FORMS["static"]
        or (case[2] == FORMS["dynamic"] and case[3] in ONE_PER_CARRIER)
    )
    def test_each_dtype(self, runtime, form, dtype):
        calls, refused = typed_calls(dtype), []
        if dtype != tf.bool:
            sums = Call("unpool", unpool, (values(RNG(), (2, 7, 2), dtype),), (3,))
            (refused if runtime == "litert" and dtype == tf.int64 else calls).append(sums)
        if runtime == "litert" and dtype in BEYOND_TFLITE:
            calls, refused = [], calls
        if calls:
            assert_exports(runtime, calls, form)
        for call in refused:
            # The few that only move such values around do convert.
            for fault in faults(runtime, [call], form).values():
                self.assertIsInstance(fault, RefusedError, call.name)

    @parameterized.named_parameters(ALL_OR_NOTHING_KNOWN)
    def test_further_arguments(self, runtime, form):
        assert_exports(runtime, further_calls(), form)

    @parameterized.named_parameters(ALL_OR_NOTHING_KNOWN)
    def test_non_finite_values(self, runtime, form):
        assert_exports(runtime, non_finite_calls(), form)

    @parameterized.named_parameters(case for case in each_export() if not case[2].sizes)
    def test_no_boxes(self, runtime, form):
        assert_exports(runtime, calls_without_boxes(), form)

    @parameterized.named_parameters(each_export())
    def test_random_calls(self, runtime, form):
        rng = np.random.default_rng([list(RUNTIMES).index(runtime), form.sizes, form.geometry])
        assert_exports(runtime, random_calls(rng), form)
