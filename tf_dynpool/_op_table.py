"""Which inputs and attributes each op has, for the code that treats all ops alike."""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tf_dynpool._loader import ops


@dataclass(frozen=True)
class Op:
    name: str
    # The leading inputs. The first has the shape of the forward pass's input.
    data: tuple[str, ...]
    # The inputs and attributes that an op shares with its gradient ops.
    geometry: tuple[str, ...]
    attrs: tuple[str, ...]
    # Attributes that only this op has. One with a `size_bound` takes `xla_constants` too.
    own_attrs: tuple[str, ...] = ()

    def __call__(self, *data: tf.Tensor, **others: Any) -> tf.Tensor:
        return self._function(*data, **others)

    @functools.cached_property
    def _function(self) -> Callable[..., tf.Tensor]:
        function: Callable[..., tf.Tensor] = getattr(
            ops, re.sub(r"\B(?=[A-Z])", "_", self.name).lower()
        )
        return function

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        """Of the attributes that have one."""
        parameters = inspect.signature(self._function).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    def shared_arguments(
        self, inputs: Sequence[tf.Tensor], get_attr: Callable[[str], Any]
    ) -> dict[str, Any]:
        """The geometry of a node of this op, as keyword arguments."""
        rest = list(inputs[len(self.data) :])
        arguments: dict[str, Any] = {name: rest.pop(0) for name in self.geometry if name != "scale"}
        if "scale" in self.geometry:
            arguments["scale"] = rest[: get_attr("scale_parts")]
        for name in self.attrs:
            # A tape records only the attributes that an eager call has set.
            with contextlib.suppress(KeyError):
                arguments[name] = get_attr(name)
        return arguments


@dataclass(frozen=True)
class Family:
    forward: Op
    grad: Op
    grad_grad: Op

    @property
    def is_linear(self) -> bool:
        return "input" not in self.grad_grad.data


def _family(name: str, geometry: tuple[str, ...], *attrs: str) -> Family:
    attrs = ("data_format", *attrs)
    first, own = ("images", ("dtype",)) if "Resize" in name else ("input", ())
    winners_from = (first,) if "Max" in name else ()
    return Family(
        Op(name, (first,), geometry, attrs, ("size_bound", *own)),
        Op(f"{name}Grad", (first, "grad"), geometry, attrs),
        Op(f"{name}GradGrad", (*winners_from, "grad", "like"), geometry, attrs),
    )


_WINDOWS = ("ksize", "strides", "dilations", "explicit_paddings")
_POOL_ATTRS = ("padding", "ceil_mode", "spatial_rank")
_BINS = ("output_size", "valid_size")
_SIZES = ("size", "valid_size", "scale")
_RESIZE_ATTRS = ("align_corners", "preserve_aspect_ratio")

FAMILIES = (
    _family("MaxPoolDynamic", _WINDOWS, *_POOL_ATTRS, "fixed_channels"),
    _family("AvgPoolDynamic", _WINDOWS, *_POOL_ATTRS, "count_include_pad"),
    _family("AdaptiveMaxPoolDynamic", _BINS, "spatial_rank"),
    _family("AdaptiveAvgPoolDynamic", _BINS, "spatial_rank"),
    _family("ResizeBilinearDynamic", _SIZES, *_RESIZE_ATTRS, "half_pixel_centers"),
    _family("ResizeDynamic", _SIZES, *_RESIZE_ATTRS, "method", "antialias", "float64_positions"),
)
ARGMAX = Op(
    "MaxPoolArgmaxDynamic",
    ("input",),
    _WINDOWS,
    ("data_format", "padding", "ceil_mode"),
    ("size_bound", "output_dtype", "include_batch_in_index"),
)
OUTPUT_SHAPE = Op("PoolOutputShapeDynamic", (), ("input_shape", *_WINDOWS), ())
# Every op that takes data.
OPS = {op.name: op for f in FAMILIES for op in (f.forward, f.grad, f.grad_grad)} | {
    ARGMAX.name: ARGMAX
}


def shape_inputs(arguments: dict[str, Any]) -> list[tf.Tensor]:
    """Those of a forward op's inputs that decide its output's size."""
    if "size" in arguments:
        return [arguments["size"], *arguments["scale"]]
    if "output_size" in arguments:
        return [arguments["output_size"]]
    if tf.compat.as_str(arguments["padding"]) == "SAME":
        return [arguments["strides"]]
    return [arguments[name] for name in _WINDOWS]
