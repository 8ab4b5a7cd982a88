"""The options that stock TensorFlow lacks, against PyTorch: values and gradients."""

import functools

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import in_layout, in_mode, vjp
from support.cases import CASES, AdaptivePool, Pool, Resize
from support.warp_reference import GRID_OPTIONS, GridCase

import tf_dynpool as dp

torch = pytest.importorskip("torch", reason='pip install ".[peers]"')
functional = torch.nn.functional


def assert_matches(rng, case, ours, theirs, mode="eager"):
    x = rng.standard_normal(case.shape, np.float32)
    images = torch.tensor(np.moveaxis(x, -1, 1), requires_grad=True)
    expected = theirs(images).movedim(1, -1)
    # Keeps the gradient near 1 however many outputs share an input.
    grad = rng.standard_normal(expected.shape, np.float32) * min(x.size / expected.numel(), 1)
    expected.backward(torch.tensor(grad))
    step = in_mode(mode, lambda x, *geometry: vjp(ours(*geometry), x, tf.constant(grad)))
    y, gradient = step(tf.constant(x), *case.geometry())
    close = functools.partial(np.testing.assert_allclose, rtol=0, atol=1e-4, err_msg=str(case))
    close(y, expected.detach())
    close(gradient, images.grad.movedim(1, -1))


def draw_pool(rng, may_dilate):
    """PyTorch pads both sides alike, by at most half of ksize, and wants windows to fit."""
    while True:
        case = Pool.draw(rng)
        pads = [int(rng.integers(k // 2 + 1)) for k in case.ksize]
        case.padding = [[0, 0], *([pad, pad] for pad in pads), [0, 0]]
        case.ceil_mode, case.count_include_pad = (bool(flag) for flag in rng.integers(2, size=2))
        if not may_dilate:
            case.dilations = [1] * len(pads)
        if np.all((np.array(case.ksize) - 1) * case.dilations < case.shape[1:-1]):
            return case, pads


class PyTorchTest(parameterized.TestCase):
    def test_max_pool(self):
        rng = np.random.default_rng(0)
        for _ in range(100):
            case, pads = draw_pool(rng, may_dilate=True)
            pool = getattr(functional, f"max_pool{len(pads)}d")
            arguments = case.ksize, case.strides, pads, case.dilations, case.ceil_mode
            assert_matches(rng, case, case.maximum, lambda x: pool(x, *arguments))

    def test_avg_pool(self):
        rng = np.random.default_rng(1)
        for _ in range(100):
            case, pads = draw_pool(rng, may_dilate=False)
            pool = getattr(functional, f"avg_pool{len(pads)}d")
            arguments = case.ksize, case.strides, pads, case.ceil_mode, case.count_include_pad
            assert_matches(rng, case, case.average, lambda x: pool(x, *arguments))

    @parameterized.parameters("max", "avg")
    def test_adaptive_pool(self, kind):
        rng = np.random.default_rng(2)
        for _ in range(60):
            case = AdaptivePool.draw(rng)
            pool = getattr(functional, f"adaptive_{kind}_pool{len(case.size)}d")
            ours = case.maximum if kind == "max" else case.average
            assert_matches(rng, case, ours, lambda x: pool(x, case.size))

    @parameterized.product(method=("bilinear", "bicubic"), antialias=(False, True))
    def test_align_corners_or_antialias(self, method, antialias):
        rng = np.random.default_rng(3)
        for _ in range(40):
            shape = (2, *rng.integers(2, 40, 2).tolist(), 3)
            size = rng.integers(2, 60, 2).tolist()
            case = Resize(shape, size, method, antialias, not antialias, None, rng.random() < 0.25)
            options = {"mode": method, "antialias": antialias, "align_corners": not antialias}
            assert_matches(
                rng, case, case.resize, lambda x: functional.interpolate(x, size, **options)
            )

    @parameterized.parameters("eager", "compiled")
    def test_signals_volumes_and_its_own_methods(self, mode):
        rng = np.random.default_rng(4)
        for rank, method, theirs in (
            (1, "bilinear", "linear"),
            (3, "bilinear", "trilinear"),
            (2, "pytorch_bicubic", "bicubic"),
            *((rank, "pytorch_nearest", "nearest") for rank in (1, 2, 3)),
        ) * (CASES[mode] // 2):
            shape = (2, *rng.integers(2, 20, rank).tolist(), 3)
            size = rng.integers(2, 30, rank).tolist()
            antialias = theirs == "bicubic" and rng.random() < 0.3
            corners = theirs != "nearest" and not antialias and rng.random() < 0.4
            case = Resize(shape, size, method, antialias, corners, None, rng.random() < 0.25)
            options = {"mode": theirs, "antialias": antialias, "align_corners": corners or None}
            assert_matches(
                rng, case, case.resize, lambda x: functional.interpolate(x, size, **options), mode
            )

    @parameterized.parameters("eager", "compiled")
    def test_unpooling(self, mode):
        rng = np.random.default_rng(5)
        for _ in range(CASES[mode]):
            # Where windows overlap, PyTorch keeps one value, and we their sum.
            rank, window = rng.integers(1, 4, 2).tolist()
            shape = (2, *rng.integers(3, 12, rank).tolist(), 3)
            case = Pool(shape, [window], [window], [1], "VALID", False, False, rng.random() < 0.5)

            def ours(*geometry):
                def unpool(x, **layout):
                    pooled = dp.max_pool_with_argmax(x, **case.arguments(*geometry), **layout)
                    return dp.max_unpool(*pooled, x)

                return in_layout(unpool, case.channels_first)

            def theirs(x):
                pooled = getattr(functional, f"max_pool{rank}d")(x, window, return_indices=True)
                unpool = getattr(functional, f"max_unpool{rank}d")
                return unpool(*pooled, window, output_size=x.shape[2:])

            assert_matches(rng, case, ours, theirs, mode)


@parameterized.parameters("eager", "compiled")
class WarpTest(parameterized.TestCase):
    def assert_same_derivatives(self, rng, mode, inputs, ours, theirs, note):
        tensors = [torch.tensor(x, requires_grad=True) for x in inputs]
        expected = theirs(*tensors)
        grad = rng.standard_normal(expected.shape).astype(inputs[0].dtype)
        expected.backward(torch.tensor(grad))
        step = in_mode(mode, lambda given: vjp(lambda x: ours(*x), given, tf.constant(grad)))
        y, gradients = step(list(map(tf.constant, inputs)))
        wanted = expected.detach(), *(x.grad for x in tensors)
        for own, other in zip((y, *gradients), wanted, strict=True):
            np.testing.assert_allclose(
                own, other, 0, 1e-4 * max(other.abs().max(), 1), err_msg=note
            )

    def test_grid_sample(self, mode):
        rng = np.random.default_rng(0)
        for options in GRID_OPTIONS * (4 if mode == "eager" else 1):
            # PyTorch has no cubic for volumes.
            for rank in (2,) if "bicubic" in options else (2, 3):
                case = GridCase.draw(rng, rank, options, rng.choice([np.float32, np.float64]))
                self.assert_same_derivatives(
                    rng,
                    mode,
                    [case.x, case.grid],
                    lambda x, grid: dp.grid_sample(x, grid, *options),
                    lambda x, grid: functional.grid_sample(
                        x.movedim(-1, 1), grid, *options
                    ).movedim(1, -1),
                    str(case),
                )

    @pytest.mark.filterwarnings("ignore:Since version 1.3.0")
    def test_affine_grid(self, mode):
        rng = np.random.default_rng(0)
        for index in range(12):
            rank, is_aligned = 2 + index % 2, index % 4 < 2
            size = rng.integers(1, 6, rank).tolist()
            self.assert_same_derivatives(
                rng,
                mode,
                [rng.standard_normal((2, rank, rank + 1), np.float32)],
                lambda theta: dp.affine_grid(theta, size, is_aligned),
                lambda theta: functional.affine_grid(theta, [2, 1, *size], is_aligned),
                str(size),
            )
