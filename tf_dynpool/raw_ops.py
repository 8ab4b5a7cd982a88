"""One keyword-only function per registered op, as in `tf.raw_ops`.

They convert and default nothing beyond what the op definitions do.
"""

from tf_dynpool._loader import ops as _ops

MaxPoolDynamic = _ops.MaxPoolDynamic
MaxPoolDynamicGrad = _ops.MaxPoolDynamicGrad
MaxPoolDynamicGradGrad = _ops.MaxPoolDynamicGradGrad
PoolOutputShapeDynamic = _ops.PoolOutputShapeDynamic
ResizeBilinearDynamic = _ops.ResizeBilinearDynamic
ResizeBilinearDynamicGrad = _ops.ResizeBilinearDynamicGrad
ResizeBilinearDynamicGradGrad = _ops.ResizeBilinearDynamicGradGrad
