"""Boxes and minima against the libraries that define them: ONNX Runtime, Pillow and OpenCV."""

import numpy as np
import pytest
import tensorflow as tf
from absl.testing import parameterized
from support import in_mode
from support.cases import CASES, Crops

import tf_dynpool as dp

cv2, onnx, onnxruntime, Image = (
    pytest.importorskip(name, reason='pip install ".[peers]"')
    for name in ("cv2", "onnx", "onnxruntime", "PIL.Image")
)


def onnx_roi_align(x, boxes, indices, size, scale, ratio, aligned):
    mode = "half_pixel" if aligned else "output_half_pixel"
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 16]> g (float[n,c,h,w] x, float[k,4] b, int64[k] i)'
        f" => (float[k,c,p,q] y) {{ y = RoiAlign <output_height = {size[0]}, output_width = "
        f"{size[1]}, spatial_scale = {scale}, sampling_ratio = {ratio}, "
        f'coordinate_transformation_mode = "{mode}"> (x, b, i) }}'
    )
    inputs = {"x": x.transpose(0, 3, 1, 2), "b": boxes[:, [1, 0, 3, 2]], "i": np.int64(indices)}
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    return y.transpose(0, 2, 3, 1)


@parameterized.parameters("eager", "compiled")
class PeerTest(parameterized.TestCase):
    def test_roi_align_is_onnx_runtimes(self, mode):
        rng = np.random.default_rng(0)
        for _ in range(2 * CASES[mode]):
            case = Crops.draw(rng, may_reverse=False)
            scale, ratio = float(rng.choice([1.0, 0.3, 0.0625])), int(rng.choice([0, 0, 1, 2, 3]))
            x, aligned = rng.random(case.shape, np.float32), rng.random() < 0.6
            arguments = x, case.boxes / np.float32(scale), case.indices
            options = {"spatial_scale": scale, "sampling_ratio": ratio, "aligned": aligned}
            step = in_mode(mode, lambda *given: dp.roi_align(*given, case.size, **options))
            expected = onnx_roi_align(*arguments, case.size, scale, ratio, aligned)
            np.testing.assert_allclose(step(*arguments), expected, 0, 1e-4, err_msg=str(case))

    def test_a_box_is_pillows(self, mode):
        rng = np.random.default_rng(1)
        names = {
            "bilinear": "BILINEAR",
            "bicubic": "BICUBIC",
            "lanczos3": "LANCZOS",
            "nearest": "NEAREST",
        }
        for method in [*names] * (CASES[mode] // 2):
            extents, size = rng.integers(2, 90, (2, 2)).tolist()
            x = rng.random(extents, np.float32)
            box = (np.sort(rng.random((2, 2)), 0) * extents).ravel().astype(np.float32)
            step = in_mode(mode, lambda x, box: dp.resize(x, size, method, antialias=True, box=box))
            theirs = Image.Resampling[names[method]], box[[1, 0, 3, 2]].tolist()
            expected = Image.fromarray(x).resize(size[::-1], *theirs)
            np.testing.assert_allclose(step(x[..., None], box)[..., 0], expected, 0, 1e-4)

    def test_a_min_pool_is_opencvs_erosion(self, mode):
        rng = np.random.default_rng(2)
        for dtype in (np.uint8, np.float32, np.int16) * (CASES[mode] // 2):
            x = rng.integers(255, size=[*rng.integers(1, 70, 2), rng.choice([1, 3, 4])]).astype(
                dtype
            )
            window = 2 * rng.integers(9, size=2) + 1
            step = in_mode(mode, lambda x, window: dp.min_pool2d(x[None], window, 1, "SAME")[0])
            expected = cv2.erode(x, np.ones(window, np.uint8)).reshape(x.shape)
            np.testing.assert_array_equal(step(x, tf.constant(window)), expected, strict=True)
