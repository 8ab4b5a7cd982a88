"""What only scripts/build-wheel needs."""
