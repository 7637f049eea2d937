"""Linux traces of any size, as events and as Arrow tables. The manual is docs/python.md."""

from . import ctf
from ._model import Buffer, EventType, Field, Gap, Summary
from ._native import Event
from ._native import version as __version__
from ._parquet import to_parquet
from ._record import Recording, record
from ._selection import Selection
from ._table import Answer, Table
from ._trace import Trace, open
from .errors import DamageWarning, Error, GapError, InputError, LossWarning, TraceWarning, UsageError

__all__ = [
    "Answer",
    "Buffer",
    "DamageWarning",
    "Error",
    "Event",
    "EventType",
    "Field",
    "Gap",
    "GapError",
    "InputError",
    "LossWarning",
    "Recording",
    "Selection",
    "Summary",
    "Table",
    "Trace",
    "TraceWarning",
    "UsageError",
    "__version__",
    "ctf",
    "open",
    "record",
    "to_parquet",
]
