"""Finds TensorFlow and compiles the op library, for setup.py."""
