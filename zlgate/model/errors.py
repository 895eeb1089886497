"""The one error that zlgate raises on purpose."""


class ZlgateError(Exception):
    """A wrong call or bad input. The message says what, where, and what to do next."""


def describe_error(error: Exception) -> str:
    """A system error without its number, and with its file first."""
    if not (isinstance(error, OSError) and error.strerror):
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
