"""Each op's inputs and attributes, read from its definition and its row in operations.h.

An op's inputs are its data, such as `images` or `grad`, followed by its geometry: the windows,
sizes or boxes that say where it reads the data.
"""

import contextlib
import functools
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from tf_dynpool._loader import operation_rows, ops


class Op:
    def __init__(self, name: str, family: str, role: str, *data: str) -> None:
        self.name, self.family, self.role = name, family, role
        # The names of the data inputs. The first has the shape of the forward op's input.
        self.data = data
        self._definition = tf.Graph().op_def_for_type(name)
        self._function: Callable[..., tf.Tensor] = getattr(
            ops, re.sub(r"\B(?=[A-Z])", "_", name).lower()
        )
        inputs = self._definition.input_arg
        self.geometry = tuple(x.name for x in inputs if x.name not in (*data, "xla_constants"))
        inferred = {a for x in inputs for a in (x.type_attr, x.number_attr, x.type_list_attr)}
        self.attrs = tuple(a.name for a in self._definition.attr if a.name not in inferred)

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *data: tf.Tensor, **others: Any) -> tf.Tensor:
        return self._function(*data, **others)

    @property
    def is_gradient(self) -> bool:
        return "grad" in self.data

    @property
    def is_linear(self) -> bool:
        """Whether the op is linear in its input.

        A max or min pool is not, so its `GradGrad` op needs the input to find each window's winner.
        """
        return "input" not in self.sibling("GradGrad").data

    def sibling(self, suffix: str = "") -> "Op":
        """Returns the forward op that goes with this one, or its gradient op with `suffix`."""
        return OPS[self.name.partition("Dynamic")[0] + "Dynamic" + suffix]

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        """The default value of each attribute that has one."""
        parameters = inspect.signature(self._function).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    def choices(self, attr: str) -> tuple[str, ...]:
        (definition,) = (a for a in self._definition.attr if a.name == attr)
        return tuple(value.decode() for value in definition.allowed_values.list.s)

    def arguments_of(
        self, inputs: Sequence[tf.Tensor], get_attr: Callable[[str], Any], attrs: Iterable[str]
    ) -> dict[str, Any]:
        """Returns the geometry and the given `attrs` of a node of this op, as keyword arguments."""
        rest = list(inputs[len(self.data) :])
        arguments: dict[str, Any] = {name: rest.pop(0) for name in self.geometry if name != "scale"}
        if "scale" in self.geometry:
            arguments["scale"] = rest[: get_attr("scale_parts")]
        for name in attrs:
            # A tape records only the attributes that an eager call has set.
            with contextlib.suppress(KeyError):
                arguments[name] = get_attr(name)
        return arguments


# Every op that takes data.
OPS = {row[0]: Op(*row) for row in operation_rows()}
OUTPUT_SHAPE = OPS.pop("PoolOutputShapeDynamic")
ARGMAX = OPS["MaxPoolArgmaxDynamic"]
