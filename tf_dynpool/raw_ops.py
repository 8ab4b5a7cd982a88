"""One keyword-only function per registered op, as in `tf.raw_ops`.

They convert and default nothing beyond what the op definitions do.
"""

from tf_dynpool._loader import ops as _ops

AdaptiveAvgPoolDynamic = _ops.AdaptiveAvgPoolDynamic
AdaptiveAvgPoolDynamicGrad = _ops.AdaptiveAvgPoolDynamicGrad
AdaptiveAvgPoolDynamicGradGrad = _ops.AdaptiveAvgPoolDynamicGradGrad
AdaptiveMaxPoolDynamic = _ops.AdaptiveMaxPoolDynamic
AdaptiveMaxPoolDynamicGrad = _ops.AdaptiveMaxPoolDynamicGrad
AdaptiveMaxPoolDynamicGradGrad = _ops.AdaptiveMaxPoolDynamicGradGrad
AvgPoolDynamic = _ops.AvgPoolDynamic
AvgPoolDynamicGrad = _ops.AvgPoolDynamicGrad
AvgPoolDynamicGradGrad = _ops.AvgPoolDynamicGradGrad
MaxPoolDynamic = _ops.MaxPoolDynamic
MaxPoolDynamicGrad = _ops.MaxPoolDynamicGrad
MaxPoolDynamicGradGrad = _ops.MaxPoolDynamicGradGrad
ResizeBilinearDynamic = _ops.ResizeBilinearDynamic
ResizeBilinearDynamicGrad = _ops.ResizeBilinearDynamicGrad
ResizeBilinearDynamicGradGrad = _ops.ResizeBilinearDynamicGradGrad
ResizeDynamic = _ops.ResizeDynamic
ResizeDynamicGrad = _ops.ResizeDynamicGrad
ResizeDynamicGradGrad = _ops.ResizeDynamicGradGrad
MaxPoolArgmaxDynamic = _ops.MaxPoolArgmaxDynamic
PoolOutputShapeDynamic = _ops.PoolOutputShapeDynamic
