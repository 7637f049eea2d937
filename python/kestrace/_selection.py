"""Keyword arguments as the filters that the command line's options give."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

from .errors import UsageError

Names = str | Iterable[str]
Numbers = int | str | Iterable[int]
GapPolicy = Literal["warn", "raise", "ignore"]
# The lane, its first chunk's number and the one past its last, and where that first chunk lies.
ChunkRange = tuple[int, int, int, bytes]

GAP_POLICIES = ("ignore", "warn", "raise", "yield")
# In the order of kt_filter_kind.
FILTER_KEYS = ("event", "exclude", "filter", "exclude_filter", "cpu", "pid", "comm", "buffer", "start", "end", "grep")
_COUNTS = ("limit", "tail")


class Selection(TypedDict, total=False):
    """An event must pass each kind that is given, and the items of a list are alternatives. None is as absent."""

    event: Names | None
    exclude: Names | None
    filter: Names | None
    exclude_filter: Names | None
    cpu: Numbers | None
    pid: Numbers | None
    comm: Names | None
    buffer: Names | None
    start: int | str | None
    end: int | str | None
    grep: Names | None
    limit: int | None
    tail: int | None


SELECTION_KEYS = FILTER_KEYS + _COUNTS


class Query(NamedTuple):
    filters: tuple[tuple[int, str], ...] = ()
    limit: int = -1
    tail: int = -1
    gaps: int = 0
    types: tuple[int, ...] | None = None
    ranges: tuple[ChunkRange, ...] | None = None

    def of_types(self, ids: Iterable[int]) -> "Query":
        """Keeps, of what it selects, the events of these types."""
        return self._replace(types=tuple(id for id in ids if self.types is None or id in self.types))


def time_text(key: str, value: Any, counts_ticks: bool) -> str:
    if isinstance(value, str):
        return value
    if not hasattr(value, "__index__"):
        raise TypeError(f"{key} is whole nanoseconds, or text such as '15.689103'; a float cannot hold a time exactly")
    return f"{operator.index(value)}{'' if counts_ticks else 'ns'}"


def _texts(key: str, value: Any, counts_ticks: bool) -> list[str]:
    if key in ("start", "end"):
        return [time_text(key, value, counts_ticks)]
    items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if key in ("cpu", "pid"):
        return [item if isinstance(item, str) else str(operator.index(item)) for item in items]
    for item in items:
        if not isinstance(item, str):
            raise TypeError(f"{key} takes text, not {type(item).__name__}")
    return items


def _count(key: str, value: int | None) -> int:
    if value is not None and not 0 <= operator.index(value) < 1 << 63:
        raise UsageError(f"{key} is a count of events, not {value}")
    return -1 if value is None else value


def make_query(events: Iterable[Names], selection: Mapping[str, Any], gaps: str, counts_ticks: bool) -> Query:
    for key in selection:
        if key not in SELECTION_KEYS:
            raise TypeError(f"no selection by {key!r}; there are {', '.join(SELECTION_KEYS)}")
    if gaps not in GAP_POLICIES:
        raise UsageError(f"gaps is one of {', '.join(GAP_POLICIES)}, not {gaps!r}")
    texts: dict[str, list[str]] = {}
    for key, value in [*(("event", name) for name in events), *selection.items()]:
        if value is not None and key in FILTER_KEYS:
            texts.setdefault(key, []).extend(_texts(key, value, counts_ticks))
    query = Query(
        filters=tuple((FILTER_KEYS.index(key), text) for key, given in texts.items() for text in given),
        limit=_count("limit", selection.get("limit")),
        tail=_count("tail", selection.get("tail")),
        gaps=GAP_POLICIES.index(gaps),
    )
    has_no_alternative = any(not given for key, given in texts.items() if not key.startswith("exclude"))
    return query.of_types(()) if has_no_alternative else query


def check_for_analysis(query: Query, name: str) -> Query:
    if query.types is not None:
        raise UsageError(f"{name}: an empty list selects no subject")
    return query


def check_for_provider(query: Query, name: str) -> Query:
    allowed = ("cpu", "pid", "comm", "start", "end")
    if query.limit >= 0 or query.tail >= 0 or any(FILTER_KEYS[kind] not in allowed for kind, _ in query.filters):
        raise UsageError(f"the rows of {name} are selected only by {', '.join(allowed)}")
    return check_for_analysis(query, name)
