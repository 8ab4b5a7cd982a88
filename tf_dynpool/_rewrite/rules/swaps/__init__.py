"""Stock pools, resizes and crops, and their gradients, as ours."""

from tf_dynpool._rewrite.rules.swaps import crops, pools, resizes  # noqa: F401  (each has rules)
