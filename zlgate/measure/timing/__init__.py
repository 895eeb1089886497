"""Measuring one case of a `Kernel`: check it, then time it."""
