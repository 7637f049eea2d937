"""Exceptions and warnings. What the operating system refuses is an OSError, with its errno."""


class Error(Exception):
    """The base of Kestrace's own exceptions. The message names the file, the place and the cause."""


class InputError(Error):
    """An input is not a trace, is too damaged to open, or is past a documented limit."""


class UsageError(Error, ValueError):
    """An argument is wrong, such as a filter that does not compile."""


class GapError(Error):
    """Events are missing, and `gaps="raise"` was asked for."""


class TraceWarning(UserWarning):
    """Something about a trace that stops nothing, such as clocks that cannot be compared."""


class LossWarning(TraceWarning):
    """The tracer lost events."""


class DamageWarning(TraceWarning):
    """Some input was damaged, and was skipped."""
