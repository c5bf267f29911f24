"""Formatting of errors, counts and durations for the user."""

#: The exceptions that invalid input raises. Any other is a bug, and keeps its traceback.
USER_ERRORS = (ValueError, TypeError, OSError, MemoryError, ModuleNotFoundError)


def format_error(error: BaseException) -> str:
    """Return the message of `error` on a single line."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}"
    return " ".join(str(error).split()) or type(error).__name__


def format_count(count: int, noun: str) -> str:
    """Format a count with its noun, such as "1 region" or "1,200 regions"."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def format_duration(seconds: float) -> str:
    """Format a duration with three significant digits, in seconds or milliseconds."""
    # From 0.9995 s on, the milliseconds would round to 1e+03.
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1e3 * seconds:.3g} ms"
