"""Converts user arguments to Python numbers and tensors, or raises an error that says why not.

This module checks only types, forms and simple ranges. Whether the numbers make sense for an op is
checked in one place, in C++.
"""

import numbers
import operator
from collections.abc import Iterable, Mapping, Set, Sized
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from tf_dynpool._ops import tensors

# What a caller may pass for an integer argument such as `ksize` or `size`.
IntegersLike: TypeAlias = Any
# A parsed integer argument: an int, a tensor, or a tuple of ints and scalar tensors.
Integers: TypeAlias = Any

_INT64_MAX = 2**63 - 1
_NUMBER_DTYPES = frozenset(
    map(
        tf.as_dtype,
        (
            "float16",
            "bfloat16",
            "float32",
            "float64",
            "int8",
            "int16",
            "int32",
            "int64",
            "uint8",
            "uint16",
            "uint32",
            "uint64",
        ),
    )
)


def is_tensor(value: object) -> bool:
    """Whether `value` is a tensor or a variable, including a Keras one."""
    return hasattr(value, "__tf_tensor__") or isinstance(value, tf.Variable)


def number_dtype(name: str, dtype: Any, or_bool: bool = False) -> tf.DType:
    try:
        result = tf.as_dtype(dtype)
    except TypeError:
        result = None
    if result not in _NUMBER_DTYPES and not (or_bool and result == tf.bool):
        raise TypeError(
            f"`{name}` must have a float or integer type, but has {dtype!r}. Use tf.cast."
        )
    return result


def number_tensor(name: str, value: Any, or_bool: bool = False) -> tf.Tensor:
    try:
        tensor = value if isinstance(value, tf.Tensor) else tf.convert_to_tensor(value, name=name)
    except ValueError as error:
        raise ValueError(f"`{name}` must be a dense tensor, or convert to one: {error}") from None
    number_dtype(name, tensor.dtype.base_dtype, or_bool)
    return tensor


def float_tensor(name: str, value: Any) -> tf.Tensor:
    tensor = number_tensor(name, value)
    if tensor.dtype.is_floating:
        return tensor
    if not is_tensor(value):
        return tf.cast(tensor, tf.float32)
    raise TypeError(f"`{name}` must have a float type, but has {tensor.dtype!r}. Use tf.cast.")


def flag(name: str, value: object) -> bool:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if value is None or isinstance(value, numbers.Integral | np.bool_):
        return bool(value)
    if isinstance(value, tf.Tensor) and tf.get_static_value(value) is not None:
        return bool(tf.get_static_value(value))
    raise TypeError(f"`{name}` must be True or False, but is {value!r}.")


def data_format(value: object, spatial_rank: int = 2) -> str:
    """Returns the ops' name for a layout. They use "NHWC" and "NCHW" at every rank."""
    axes = "DHW"[-spatial_rank:]
    if value is None:
        return "NHWC"
    if not isinstance(value, str) or value not in (f"N{axes}C", f"NC{axes}"):
        raise ValueError(f'`data_format` must be "N{axes}C" or "NC{axes}", but is {value!r}.')
    return "NHWC" if value.endswith("C") else "NCHW"


def spatial_rank(name: str, rank: int | None, data_format: object) -> int:
    """Returns the number of spatial axes, from `rank` if known, and else from `data_format`."""
    if rank is None and not (isinstance(data_format, str) and 3 <= len(data_format) <= 5):
        raise ValueError(
            f"The rank of `{name}` is unknown, so `data_format` must tell it, as in "
            f'"NHWC", but is {data_format!r}.'
        )
    rank = len(str(data_format)) if rank is None else rank
    if not 3 <= rank <= 5:
        raise ValueError(
            f"`{name}` must have a batch, channels and 1 to 3 spatial axes, but has {rank} axes."
        )
    return rank - 2


def entries(value: object) -> list[Any] | None:
    """Returns the entries of a list, array or other sequence, or None for anything else."""
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else None
    if isinstance(value, tf.TensorShape):
        return None if value.rank is None else value.as_list()
    if is_tensor(value) or isinstance(value, str | bytes | Mapping | Set):
        return None
    return list(value) if isinstance(value, Sized) and isinstance(value, Iterable) else None


def integers(name: str, value: IntegersLike, minimum: int = 1) -> Integers:
    """Reads one integer, or a vector of them.

    Python numbers are checked against `minimum` here. If a list also holds a tensor, the op's shape
    function would read a negative entry as "unknown" instead of rejecting it.
    """
    items = entries(value)
    if items is None:
        return _integer(name, value, value, minimum)
    return tuple([scalar(name, _integer(name, item, value, minimum)) for item in items])


def integer(name: str, value: IntegersLike, minimum: int = 1) -> Any:
    return scalar(name, _integer(name, value, value, minimum))


def number(name: str, value: Any) -> Any:
    """Reads a scalar as a Python float, or as a float64 tensor if it is a tensor."""
    if is_tensor(value):
        return scalar(name, tf.cast(number_tensor(name, value, or_bool=True), tf.float64))
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Real):
        raise TypeError(f"`{name}` must be one number, but is {value!r}.")
    return float(value)


def positive_constant(name: str, value: Any) -> float:
    constant = number(name, value)
    if is_tensor(constant) or not 0 < constant < np.inf:
        raise ValueError(f"`{name}` must be positive, finite and no tensor, but has {value!r}.")
    return float(constant)


def boxes(name: str, value: Any) -> Any:
    """Reads boxes as a float32 tensor, or as a float32 NumPy array if `value` holds no tensor."""
    return _table(name, value, "fiu", tf.float32)


def floats(name: str, value: Any, dtype: tf.DType) -> Any:
    """Reads numbers as a tensor of `dtype`, or as a NumPy array if `value` holds no tensor."""
    return _table(name, value, "fiub", dtype)


def indices(name: str, value: Any) -> Any:
    """Reads indices as an integer tensor, or as a NumPy array if `value` holds no tensor."""
    if is_tensor(value):
        tensor = tf.convert_to_tensor(value)
        if tensor.dtype in (tf.float16, tf.bfloat16):
            raise TypeError(
                f"`{name}` must hold integers, but is {tensor.dtype.name}, which rounds large "
                "ones. Keep it in an integer dtype."
            )
        return _integer_tensor(name, tensor)
    return _table(name, value, "iu", tf.int64)


def _table(name: str, value: Any, kinds: str, dtype: tf.DType) -> Any:
    if isinstance(value, tf.RaggedTensor):
        raise TypeError(f"`{name}` must be dense, but is ragged. Use its `flat_values`.")
    if is_tensor(value):
        return tf.cast(number_tensor(name, value), dtype)
    if any(map(is_tensor, tf.nest.flatten(value))):
        return tf.stack([_table(name, item, kinds, dtype) for item in value])
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"`{name}` must have rows of one length, but is {value!r}.") from None
    with np.errstate(all="ignore"):
        kind = array.dtype.kind
        if kind in kinds or (kind == "f" and np.array_equal(array, array.astype(np.int64))):
            return array.astype(dtype.as_numpy_dtype)
    wanted = "numbers" if dtype.is_floating else "integers"
    raise TypeError(f"`{name}` must hold {wanted}, but is {value!r}.")


def scalar(name: str, entry: Any) -> Any:
    """Returns a Python number unchanged, and reshapes a one-element tensor to a scalar."""
    if not isinstance(entry, tf.Tensor) or entry.shape.rank == 0:
        return entry
    if entry.shape.num_elements() not in (None, 1):
        raise ValueError(
            f"Each entry of `{name}` must be a scalar, but one has shape {entry.shape}. "
            "Pass a vector by itself, not in a list."
        )
    return tf.reshape(entry, [])


def _integer(name: str, item: Any, argument: object, minimum: int) -> Any:
    if type(item) is not int:
        if is_tensor(item):
            return _integer_tensor(name, tf.convert_to_tensor(item))
        item = _whole_number(item)
        if item is None:
            raise TypeError(
                f"`{name}` must be an integer, an integer tensor or a flat list of those, "
                f"but is {argument!r}."
            )
    if item < minimum:
        raise ValueError(f"`{name}` must be at least {minimum}, but is {argument!r}.")
    if item > _INT64_MAX:
        raise ValueError(f"`{name}` must fit in int64, but is {argument!r}.")
    return item


def _whole_number(item: Any) -> int | None:
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item.item()
    if isinstance(item, float | np.floating):
        return int(item) if float(item).is_integer() else None
    try:
        return int(operator.index(item))
    except TypeError:
        return None


def _integer_tensor(name: str, tensor: tf.Tensor) -> tf.Tensor:
    if tensor.dtype in (tf.int32, tf.int64):
        return tensor
    if tensor.dtype.is_integer:
        return tf.cast(tensor, tf.int64)
    known = tf.get_static_value(tensor) if tensor.dtype.is_floating else None
    if known is not None and np.all((np.abs(known) < 2.0**63) & (known == np.floor(known))):
        return tf.constant(np.asarray(known).astype(np.int64))
    raise TypeError(
        f"`{name}` must hold integers, but is {tensor!r}. Round it, then tf.cast it to tf.int32."
    )


def size_bound(value: object, spatial_rank: int) -> list[int]:
    """Reads `size_bound` as one integer per spatial axis. None becomes an empty list."""
    if value is None:
        return []
    items = entries(value)
    bounds = [None if is_tensor(item) else _whole_number(item) for item in items or [value]]
    if None in bounds:
        raise TypeError(
            f"`size_bound` must be a Python integer or one per axis, but is {value!r}. "
            "It fixes the size of a buffer, so it cannot be a tensor."
        )
    valid = [bound for bound in bounds if bound and 0 < bound < 2**31]
    if len(bounds) not in (1, spatial_rank) or valid != bounds:
        raise ValueError(
            f"`size_bound` must be one integer or {spatial_rank}, each from 1 to 2^31 - 1, "
            f"but is {value!r}."
        )
    return valid * (spatial_rank // len(valid))


def scale_parts(scale: Any, spatial_rank: int) -> list[Any]:
    """Reads `scale` as a list with one entry, or one per axis. Each is a float or a tensor."""
    items = entries(scale)
    if items is None:
        return [_factor(scale, scale)]
    if len(items) not in (1, spatial_rank):
        forms = ("one number", "one number or two", "one number or three")
        raise ValueError(f"`scale` must be {forms[spatial_rank - 1]}, but is {scale!r}.")
    return [scalar("scale", _factor(item, scale)) for item in items]


def _factor(item: Any, scale: object) -> Any:
    if is_tensor(item):
        return number_tensor("scale", item)
    if isinstance(item, np.ndarray) and item.ndim == 0:
        item = item.item()
    if not isinstance(item, numbers.Real):
        raise TypeError(
            f"`scale` must be a number, a tensor or a flat list of those, but is {scale!r}."
        )
    return float(item)


def valid_size(value: IntegersLike) -> Any:
    """Reads `valid_size` as a tensor, or as nested tuples that may hold tensors. None is `()`."""
    if value is None:
        return ()
    table = integer_table("valid_size", value)
    try:
        is_empty_vector = tensors.to_tensor(table).shape == [0]
    except (ValueError, tf.errors.InvalidArgumentError):
        is_empty_vector = None
    if is_empty_vector is not False:
        raise ValueError(f"`valid_size` must hold the size of each image, but is {value!r}.")
    return table


def integer_table(name: str, value: IntegersLike) -> Any:
    items = entries(value)
    if items is None:
        return integers(name, value)
    return tuple([integer_table(name, item) for item in items])
