"""Seeded calls of each function that stock TensorFlow has too, in any type, layout and shape."""

import random
from typing import Any

from workloads import Variant

_FLOATS = ["float16", "bfloat16", "float32", "float64"]
_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_FUNCTIONS = [*["max_pool", "avg_pool", "resize"] * 3, "max_pool_with_argmax", "crop_and_resize"]
_METHODS = [*["bilinear", "nearest"] * 2, "bicubic", "area", "lanczos3"]


def _draw(number: int, rng: random.Random) -> tuple[str, Variant, str]:
    """A name, a call of about a million elements, and whether it runs as "fwd" or as "train"."""
    function = rng.choice(_FUNCTIONS)
    dtype = rng.choice(_FLOATS if function == "avg_pool" else _FLOATS + _INTEGERS)
    rank = rng.choice([1, 2, 2, 2, 3]) if function.endswith("pool") else 2
    channels, batch = rng.choice([1, 3, 4, 8, 17, 32, 64, 256, 768]), rng.choice([1, 4, 16])
    side = max(round((1_000_000 / batch / channels) ** (1 / rank)), 7)
    axes, is_first = "DHW"[-rank:], rng.random() < 0.5 and not function.endswith("argmax")
    shape = (batch, channels, *[side] * rank) if is_first else (batch, *[side] * rank, channels)
    options: dict[str, Any] = {"data_format": f"NC{axes}" if is_first else f"N{axes}C"}
    geometry: Any
    if function == "resize":
        options["method"], scale = rng.choice(_METHODS), rng.choice([0.2, 0.4, 0.7, 2])
        geometry, details = (round(side * scale),) * 2, f"{options['method']}-{scale}"
    elif function == "crop_and_resize":
        geometry = (rng.choice([7, 14]),) * 2
        details = str(geometry[0])
    else:
        function += f"{rank}d" * function.endswith("pool")
        geometry, stride = rng.choice([2, 3, 5]), rng.choice([1, 2])
        options |= {"strides": stride, "padding": rng.choice(["SAME", "VALID"])}
        details = f"{geometry}-{stride}"
    trains = dtype in _FLOATS and rng.random() < 0.3
    parts = (number, function, details, dtype, options["data_format"], "x".join(map(str, shape)))
    variant = Variant(shape, function, geometry, options, dtype)
    return "-".join(map(str, parts)), variant, "train" if trains else "fwd"


_rng = random.Random(0)
_DRAWN = [_draw(number, _rng) for number in range(640)]
RANDOM_CALLS = {name: variant for name, variant, _ in _DRAWN}
RANDOM_PASSES = {name: pass_name for name, _, pass_name in _DRAWN}
