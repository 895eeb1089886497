"""The one error that zlgate raises on purpose."""


class ZlgateError(Exception):
    """A wrong call or bad input. The message says what, where, and what to do next."""
