"""`python -m tf_dynpool` prints the build's facts, and checks each op on each visible device."""

import sys

import tensorflow as tf

from tf_dynpool import _self_check, build_info


def main() -> int:
    # Otherwise an op without a kernel would pass, by running on the CPU.
    tf.config.set_soft_device_placement(False)
    for gpu in tf.config.get_visible_devices("GPU"):
        tf.config.experimental.set_memory_growth(gpu, True)
    for name, value in build_info().items():
        print(f"{name}: {value}")
    devices = tf.config.list_logical_devices()
    has_failed = False
    for device in devices:
        for compiled in (False, True):
            problems = _self_check.problems(device.name, compiled=compiled)
            verdict = "FAILED" if problems else "all ops agree with the CPU"
            print(f"{device.name}{', compiled' * compiled}: {verdict}", *problems, sep="\n  ")
            has_failed |= bool(problems)
    if all(device.device_type != "GPU" for device in devices):
        print("TensorFlow sees no GPU.")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
