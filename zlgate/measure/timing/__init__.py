"""Measuring one case of a `Kernel`: check it, time it, and check it again."""
