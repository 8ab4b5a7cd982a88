"""What a raw op must give for any arguments, by docs/ops.md and the NumPy reference."""

import functools
import math

import numpy as np

from support import box_reference, reference, warp_reference

LONGEST_AXIS = 2**31 - 1


class Invalid(Exception):
    """The op must refuse its arguments."""


def require(condition):
    if not condition:
        raise Invalid


def require_indexable(shape):
    require(len(shape) <= 16 and math.prod(filter(None, shape)) <= 2**52)


def _entries(tensor, *lengths):
    require(tensor.ndim <= 1 and tensor.size in lengths)
    return tensor.ravel().tolist()


class RawCall:
    """Validates the geometry of a call. `arguments` holds NumPy arrays and attributes."""

    def __init__(self, name, input_shape, arguments):
        self.name, self.arguments, self.input_shape = name, arguments, tuple(input_shape)
        self.rank = arguments.get("spatial_rank", 2)
        self.batch_rank = len(input_shape) - self.rank - 1
        require(self.rank in (1, 2, 3))
        require(self.batch_rank >= 0 if "size" in arguments else self.batch_rank == 1)
        self.is_first = arguments["data_format"] == "NCHW"
        self.first = self.batch_rank + self.is_first
        self.channel_axis = self.batch_rank if self.is_first else len(input_shape) - 1
        self.spatial = slice(self.first, self.first + self.rank)
        self.extents = self.input_shape[self.spatial]
        self.channel_window = 1
        require(max(self.extents) <= LONGEST_AXIS)
        if self.rank == 1 and "Shape" not in name and "size" not in arguments:
            require(input_shape[self.first - 1] <= LONGEST_AXIS)
        self.size = self._count_windows() if "ksize" in arguments else self._read_size()
        require(max(self.size) <= LONGEST_AXIS)
        if bound := arguments.get("size_bound"):
            require(len(bound) == self.rank and min(bound) >= 1 and max(bound) <= LONGEST_AXIS)
            require(all(np.less_equal(self.size, bound)))
        shape = list(input_shape)
        shape[self.spatial] = self.size
        shape[self.channel_axis] //= self.channel_window
        if "boxes" in arguments:
            shape[0] = self._count_boxes()
        if "box" in arguments:
            self._check_box()
        require(all(np.ndim(arguments.get(name)) == 0 for name in ("fill_value", "sampling_ratio")))
        self.output_shape = tuple(shape)

    def _count_boxes(self):
        boxes, indices = self.arguments["boxes"], self.arguments["box_indices"]
        require(indices.ndim == 1 and boxes.shape == (len(indices), 4) and np.isfinite(boxes).all())
        require(np.all((indices >= 0) & (indices < self.input_shape[0])))
        require(self.input_shape[0] <= LONGEST_AXIS)
        return len(indices)

    def _check_box(self):
        box, valid_size = self.arguments["box"], self.arguments["valid_size"]
        require(box.shape in ((4,), (*self.input_shape[: self.batch_rank], 4)))
        lo, hi = box[..., :2], box[..., 2:]
        limit = self.extents if valid_size.shape == (0,) else valid_size
        require(np.all((lo >= 0) & (lo < hi) & (hi <= limit)))

    def _per_axis(self, name):
        values = _entries(self.arguments[name], 1, self.rank, self.rank + 2)
        require(min(values) >= 1)
        if len(values) < self.rank + 2:
            return values * (self.rank // len(values)), 1
        require(values[0] == 1)
        return values[self.spatial], values[self.channel_axis]

    def _count_windows(self):
        arguments = self.arguments
        spatial, across = zip(*map(self._per_axis, ("ksize", "strides", "dilations")), strict=True)
        self.channel_window = window = across[0]
        require(across == (window, window, 1))
        if window > 1:
            require("Avg" not in self.name and "Argmax" not in self.name)
            require(not arguments["fixed_channels"] and set(spatial[0] + spatial[1]) == {1})
            channels = self.input_shape[self.channel_axis]
            require(channels % window == 0 and channels <= LONGEST_AXIS)
        is_explicit = arguments["padding"] == "EXPLICIT"
        pads = _entries(arguments["explicit_paddings"], (2 * self.rank + 4) * is_explicit)
        pairs = list(zip(pads[::2], pads[1::2], strict=True))
        if is_explicit:
            require(pairs[0] == pairs[self.channel_axis] == (0, 0))
            require(min(pads) >= 0 and max(pads) <= LONGEST_AXIS)
        paddings = pairs[self.spatial] or [arguments["padding"]] * self.rank
        self.windows = list(zip(*spatial, paddings, strict=True))
        size = []
        for extent, (ksize, stride, dilation, pad) in zip(self.extents, self.windows, strict=True):
            span = (ksize - 1) * dilation + 1
            require(span < 2**63 and (not is_explicit or max(pad) < span))
            starts, _ = reference.window_starts(extent, span, stride, pad, arguments["ceil_mode"])
            require(starts or pad == "SAME")
            size.append(len(starts))
        return size

    def _read_size(self):
        arguments = self.arguments
        valid_size, scale = arguments.get("valid_size", np.zeros(0)), arguments.get("scale", [])
        is_cropped, keeps_ratio = (
            valid_size.shape != (0,),
            arguments.get("preserve_aspect_ratio", 0),
        )
        require(min(self.extents) >= 1 and is_cropped + bool(scale) + keeps_ratio <= 1)
        if is_cropped:
            require(valid_size.shape == (*self.input_shape[: self.batch_rank], self.rank))
            require(np.all((valid_size >= 1) & (valid_size <= self.extents)))
        # The data is never uint8.
        require(not arguments.get("fixed_point") and (self.rank == 2 or not keeps_ratio))
        if arguments.get("align_corners"):
            require(not arguments.get("antialias") and not arguments.get("half_pixel_centers"))
            require(arguments.get("method", "area") in ("bilinear", "nearest", "bicubic", "area"))
            require(self._method() != "pytorch_nearest")
        (given,) = (arguments[n] for n in ("size", "output_size", "crop_size") if n in arguments)
        if scale:
            factors = [factor for part in scale for factor in _entries(part, 1, self.rank)]
            require(len(factors) in (1, self.rank) and len(scale) in (1, len(factors)))
            require(given.shape == (0,) and all(0 < f < 1e10 for f in factors))
            exact = np.multiply(self.extents, factors)
            is_whole = np.abs(np.rint(exact) - exact) <= exact * 2.0**-23
            return [max(int(p), 1) for p in np.where(is_whole, np.rint(exact), exact)]
        if "size" not in arguments and given.ndim == 0:
            given = np.repeat(given, self.rank)
        size = _entries(given, self.rank)
        require(min(size) >= 1 and max(size) <= LONGEST_AXIS)
        if keeps_ratio:
            extents = np.float32(self.extents)
            fitted = np.rint(min(np.float32(size) / extents) * extents)
            size = [min(max(int(extent), 1), LONGEST_AXIS) for extent in fitted]
        return size

    def result_shape(self, data):
        """`data` lists the shapes of the leading inputs."""
        for shape in (*data, self.output_shape):
            require_indexable(shape)
        if len(data) > 1:
            require(data[-1] == self.output_shape and data[-2] == self.input_shape)
        if "Argmax" in self.name:
            indices = math.prod(self.input_shape[not self.arguments["include_batch_in_index"] :])
            require(math.prod(self.extents) <= LONGEST_AXIS)
            require(indices <= 2**31 or self.arguments["output_dtype"] == np.int64)
        return self.input_shape if self._is_transpose() else self.output_shape

    def _is_transpose(self):
        return self.name.count("Grad") == 1

    def result(self, data):
        """In float64, for data of small whole numbers."""
        result = np.zeros(self.result_shape([x.shape for x in data]))
        values = data[-1] if self._is_transpose() else data[max(len(data) - 2, 0)]
        if "boxes" in self.arguments and result.size:
            return self._crops(data[0], values)
        valid_size = self.arguments.get("valid_size", np.zeros(0))
        for example in np.ndindex(result.shape[: self.batch_rank]) if result.size else ():
            extents = valid_size[example].tolist() if valid_size.size else self.extents
            crop = (slice(None), *map(slice, extents))
            x, moved, target = (
                np.moveaxis(array[example], 0, -1)[None] if self.is_first else array[example][None]
                for array in (data[0], values, result)
            )
            if self._is_transpose():
                target[crop] = self._apply(x[crop], moved, example)
            else:
                target[...] = self._apply(x[crop], moved[crop], example)
        return result

    def _apply(self, x, values, example):
        if "Max" in self.name:
            return self._follow_winners(x, values, example)
        if "Min" in self.name:
            return self._follow_winners(-x, values, example) * (1 if "Grad" in self.name else -1)
        extents = x.shape[1:-1]
        if "fill_value" in self.arguments:
            matrices = box_reference.pad_matrices(extents, self.size, self._resize_matrix)
        else:
            matrices = [self._matrix(axis, extent, example) for axis, extent in enumerate(extents)]
        result = reference.multiply([m.T if self._is_transpose() else m for m in matrices], values)
        if self._fill():
            result[:, ~np.outer(*(m.any(1) for m in matrices))] = self._fill()
        return result

    def _fill(self):
        get = self.arguments.get
        is_derivative = "Grad" in self.name or get("row_slopes") or get("col_slopes")
        return 0 if is_derivative else get("fill_value", 0)

    def _crops(self, x, values):
        get = self.arguments.get
        if "sampling_ratio" in self.arguments:
            options = {"ratio": int(get("sampling_ratio")), "aligned": get("aligned")}
            matrix_of = functools.partial(box_reference.roi_matrix, **options)
        else:
            matrix_of = [
                functools.partial(box_reference.crop_matrix, method=get("method"), slopes=get(flag))
                for flag in ("row_slopes", "col_slopes")
            ]
        x, values = (np.moveaxis(array, self.channel_axis, -1) for array in (x, values))
        grad = values if self._is_transpose() else None
        boxes = get("boxes"), get("box_indices")
        result = box_reference.crops(x, *boxes, self.size, matrix_of, self._fill(), grad)
        return np.moveaxis(result, -1, self.channel_axis)

    def _windows(self, axis, extent):
        if "Adaptive" in self.name:
            return reference.bins(extent, self.size[axis]), None
        return reference.axis_windows(extent, *self.windows[axis], self.arguments["ceil_mode"])

    def _matrix(self, axis, extent, example):
        get, size = self.arguments.get, self.size[axis]
        if "Avg" in self.name:
            windows, with_padding = self._windows(axis, extent)
            return reference.average_matrix(
                extent, windows, get("count_include_pad") and with_padding
            )
        box = get("box")
        side = None if box is None else box[example if box.ndim > 1 else ()][axis::2]
        return self._resize_matrix(extent, size, side)

    def _method(self):
        method = self.arguments.get("method", "bilinear")
        is_pytorch = self.arguments.get("pytorch_sampling") and method in ("nearest", "bicubic")
        return f"pytorch_{method}" if is_pytorch else method

    def _resize_matrix(self, extent, size, side=None):
        get = self.arguments.get
        if not get("half_pixel_centers", True):
            return reference.bilinear_matrix(extent, size, get("align_corners"), False, np.float32)
        real = np.float64 if get("float64_positions") and get("method") == "nearest" else np.float32
        return reference.resize_matrix(
            extent, size, self._method(), get("antialias"), get("align_corners", False), real, side
        )

    def _follow_winners(self, x, values, example):
        # The channels become one more pooled axis, so that a winner's index is a flat one.
        channels = x.shape[-1]
        windows = [self._windows(axis, extent)[0] for axis, extent in enumerate(x.shape[1:-1])]
        windows.append(reference.bins(channels, channels // self.channel_window))
        maxima, winners = reference.max_pool(x[..., None], windows)
        if "Argmax" in self.name:
            index = winners[..., 0]
            if self.is_first:
                index = index % channels * math.prod(self.extents) + index // channels
            base = example[0] * x.size * self.arguments["include_batch_in_index"]
            return np.where(winners[..., 0] < 0, -1, index + base)
        if self._is_transpose():
            return reference.scatter(winners, values[..., None], (*x.shape, 1))[..., 0]
        return (reference.gather(winners, values[..., None]) if "Grad" in self.name else maxima)[
            ..., 0
        ]


class RawWarp:
    """The same for the warps, whose data have shapes of their own."""

    def __init__(self, op, shapes, arguments):
        self.op, self.arguments = op, arguments
        rank, self.is_first = arguments.get("spatial_rank", 2), arguments["data_format"] == "NCHW"
        given, images = dict(zip(op.data, shapes, strict=True)), shapes[0]
        require(rank in (2, 3) and len(images) == rank + 2)
        spatial = slice(1 + self.is_first, 1 + self.is_first + rank)
        require(0 < min(images[spatial]) <= max(images[spatial]) <= 2**23)
        require(math.prod(filter(None, images[1:])) <= LONGEST_AXIS)
        if "grid" in given:
            size = given["grid"][1:-1]
            require(len(size) == rank and given["grid"] == (images[0], *size, rank))
        else:
            size = given["grad"][spatial] if op.is_gradient else _entries(arguments["size"], 2)
            require(len(size) == 2 and min(size) >= 1 - op.is_gradient and max(size) <= 2**23)
            channels = (images[1 if self.is_first else -1],)
            require(given["transforms"] == (images[0], 3, 3))
            require(given.get("fill_value", channels) == channels)
        if bound := arguments.get("size_bound"):
            require(
                len(bound) == 2 and max(bound) <= LONGEST_AXIS and all(np.less_equal(size, bound))
            )
        output = (*images[: spatial.start], *size, *images[spatial.stop :])
        require(given.get("grad", output) == output)
        by_role = {"forward": output, "grad": images, "position_grad": (images[0], *size, rank)}
        self.size, self.result_shape = size, by_role[op.role]
        for shape in (*shapes, self.result_shape):
            require_indexable(shape)

    def result(self, data):
        if 0 in self.result_shape or (self.op.is_gradient and data[1].size == 0):
            return np.zeros(self.result_shape)
        given = dict(zip(self.op.data, data, strict=True))
        x, grad = (
            np.moveaxis(a, 1, -1) if self.is_first else a
            for a in (data[0], given.get("grad", data[0]))
        )
        options = [self.arguments[name] for name in ("method", "fill_mode")]
        if "grid" in given:
            is_aligned = self.arguments["align_corners"]
            scales = (np.array(x.shape[-2:0:-1]) - is_aligned) / 2
            positions = (given["grid"] + 1.0) * scales - 0.5 * (not is_aligned)
            options.append(is_aligned)
        else:
            y, along = np.indices(self.size)
            points = np.einsum(
                "bij,jyx->byxi", given["transforms"], np.stack([along, y, 0 * y + 1.0])
            )
            positions, scales = points[..., :2] / points[..., 2:], [1, 1]

        def matrix(positions):
            return warp_reference.matrix(x.shape[1:-1], positions, *options)

        flat, fill = x.reshape(len(x), -1, x.shape[-1]), given.get("fill_value", 0)
        samples = grad.reshape(len(x), -1, x.shape[-1])
        if self.op.role == "position_grad":
            steps = 1e-7 * np.eye(len(scales))
            moves = [
                (matrix(positions + step) - matrix(positions - step)) @ (flat - fill)
                for step in steps
            ]
            slopes = np.stack([(move * samples).sum(-1) / 2e-7 for move in moves], -1) * scales
            return slopes.reshape(self.result_shape)
        if self.op.role == "grad":
            result = (matrix(positions).transpose(0, 2, 1) @ samples).reshape(x.shape)
        else:
            result = (matrix(positions) @ (flat - fill) + fill).reshape(len(x), *self.size, -1)
        return np.moveaxis(result, -1, 1) if self.is_first else result


class RawUnpool:
    """The same for unpooling, whose indices are below `limit`."""

    def __init__(self, op, shapes, arguments):
        pooled, unpooled = shapes[0], shapes[-1]
        require(pooled == shapes[-2] and 0 < len(pooled) == len(unpooled))
        require(pooled[0] == unpooled[0])
        for shape in shapes:
            require_indexable(shape)
        self.op, self.accumulates = op, arguments["accumulate"]
        self.first = int(not arguments["include_batch_in_index"])
        self.limit = math.prod(unpooled[self.first :])
        self.result_shape = pooled if op.is_gradient else unpooled

    def result(self, data):
        argmax, result = data[-2], np.zeros(math.prod(self.result_shape))
        per_example, places = math.prod(argmax.shape[self.first :]), {}
        for place, index in enumerate(argmax.flat):
            if index >= 0:
                position = place // per_example * self.limit + index
                places[position] = [*places.get(position, []) * self.accumulates, place]
        for position, sources in places.items():
            if self.op.is_gradient:
                result[sources] = data[1].flat[position]
            else:
                result[position] = data[0].flat[sources].sum()
        return result.reshape(self.result_shape)
