"""Our ops written in terms of stock ops, that is, TensorFlow's built-in ones, for export."""
