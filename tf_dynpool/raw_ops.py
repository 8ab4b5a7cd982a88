"""One keyword-only function for each op that users may call, as in `tf.raw_ops`.

The functions apply only the conversions and defaults of the op definitions. See docs/ops.md.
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
CropAndResizeDynamic = _ops.CropAndResizeDynamic
CropAndResizeDynamicGrad = _ops.CropAndResizeDynamicGrad
CropAndResizeDynamicGradGrad = _ops.CropAndResizeDynamicGradGrad
GridSampleDynamic = _ops.GridSampleDynamic
GridSampleDynamicGrad = _ops.GridSampleDynamicGrad
GridSampleDynamicPositionGrad = _ops.GridSampleDynamicPositionGrad
MaxPoolArgmaxDynamic = _ops.MaxPoolArgmaxDynamic
MaxPoolDynamic = _ops.MaxPoolDynamic
MaxPoolDynamicGrad = _ops.MaxPoolDynamicGrad
MaxPoolDynamicGradGrad = _ops.MaxPoolDynamicGradGrad
MaxUnpoolDynamic = _ops.MaxUnpoolDynamic
MaxUnpoolDynamicGrad = _ops.MaxUnpoolDynamicGrad
MinPoolDynamic = _ops.MinPoolDynamic
MinPoolDynamicGrad = _ops.MinPoolDynamicGrad
MinPoolDynamicGradGrad = _ops.MinPoolDynamicGradGrad
PoolOutputShapeDynamic = _ops.PoolOutputShapeDynamic
ResizeBilinearDynamic = _ops.ResizeBilinearDynamic
ResizeBilinearDynamicGrad = _ops.ResizeBilinearDynamicGrad
ResizeBilinearDynamicGradGrad = _ops.ResizeBilinearDynamicGradGrad
ResizeBoxDynamic = _ops.ResizeBoxDynamic
ResizeBoxDynamicGrad = _ops.ResizeBoxDynamicGrad
ResizeBoxDynamicGradGrad = _ops.ResizeBoxDynamicGradGrad
ResizeDynamic = _ops.ResizeDynamic
ResizeDynamicGrad = _ops.ResizeDynamicGrad
ResizeDynamicGradGrad = _ops.ResizeDynamicGradGrad
ResizeWithPadDynamic = _ops.ResizeWithPadDynamic
ResizeWithPadDynamicGrad = _ops.ResizeWithPadDynamicGrad
ResizeWithPadDynamicGradGrad = _ops.ResizeWithPadDynamicGradGrad
RoiAlignDynamic = _ops.RoiAlignDynamic
RoiAlignDynamicGrad = _ops.RoiAlignDynamicGrad
RoiAlignDynamicGradGrad = _ops.RoiAlignDynamicGradGrad
WarpDynamic = _ops.WarpDynamic
WarpDynamicGrad = _ops.WarpDynamicGrad
WarpDynamicPositionGrad = _ops.WarpDynamicPositionGrad
