"""Our ops in terms of TensorFlow's own, for export."""
