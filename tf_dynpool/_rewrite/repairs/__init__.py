"""Rebuilds a compiled function on static buffers. docs/architecture.md explains the design."""
