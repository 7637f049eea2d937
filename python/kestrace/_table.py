"""Tables, and the answers of analyses."""

from __future__ import annotations

import importlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

from . import _display, _native
from ._columns import STRUCT, Shape


def need(module: str, use: str) -> Any:
    """The package imports without any of the libraries that it can work with."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{use} needs {module}, which cannot be imported: {error}", name=module) from error


def _read_rows(stream: object) -> Iterator[tuple[Any, ...]]:
    while rows := _native.next_rows(stream):
        yield from rows


class Table:
    """Rows that are read afresh, a batch at a time, whenever pyarrow, Polars, DuckDB or the like asks for them."""

    def __init__(self, columns: Iterable[Shape], open_stream: Callable[[Shape], object]) -> None:
        self._shape, self._open_stream = Shape("", STRUCT, tuple(columns)), open_stream

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._shape.children]

    def __arrow_c_schema__(self) -> object:
        return _native.schema(self._shape)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The interface allows a producer to keep to its own schema, and this one does."""
        return self._open_stream(self._shape)

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """A tuple for each row, in the order of `columns`. It needs no other library."""
        return _read_rows(self.__arrow_c_stream__())

    def to_pandas(self) -> Any:
        """A pandas.DataFrame. Integers stay exact: a column that has nulls gets a nullable type."""
        pandas, pyarrow = need("pandas", "to_pandas()"), need("pyarrow", "to_pandas()")
        table = pyarrow.table(self)
        frame = table.to_pandas(integer_object_nulls=True)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and pyarrow.types.is_integer(column.type):
                dtype = str(column.type).replace("uint", "UInt").replace("int", "Int")
                frame[name] = pandas.api.types.pandas_dtype(dtype).__from_arrow__(column)
        return frame

    def _head(self) -> list[tuple[Any, ...]]:
        return list(islice(self.rows(), _display.SHOWN_ROWS + 1))

    def __str__(self) -> str:
        return _display.text_table(self.columns, self._head())

    def _repr_html_(self) -> str:
        return _display.html_table(self.columns, self._head())

    def __repr__(self) -> str:
        return f"<kestrace.Table {self.columns}>"


class _Held:
    """Opens streams of one of a result's tables. A pickle of it has the rows themselves."""

    def __init__(self, result: object, name: str) -> None:
        self._result, self._name = result, name

    def __call__(self, shape: Shape | None = None) -> object:
        return _native.result_stream(self._result, self._name)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_native.rows_stream, list(_read_rows(self())))


def result_table(result: object, name: str) -> Table:
    held = _Held(result, name)
    return Table((Shape(*column) for column in _native.describe_table(held())[2]), held)


class Answer(Mapping[str, Any]):
    """What an analysis found, under the keys of its JSON: a Table for rows, and else a plain value."""

    exceeded: bool
    """Whether a threshold among the options was exceeded."""

    def __init__(self, result: object) -> None:
        names, self.exceeded = _native.describe_result(result)
        self._text, self._data = _native.result_text(result, False), _native.result_text(result, True)
        self._members = self.to_dict() | {name: result_table(result, name) for name in names}

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with --json."""
        return dict(json.loads(self._data))

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __str__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        tables = {name: (one.columns, one._head()) for name, one in self.items() if isinstance(one, Table)}
        values = {name: one for name, one in self.items() if name not in tables}
        return _display.html_answer(self._text, values, tables)

    def __repr__(self) -> str:
        return f"<kestrace.Answer {list(self)}>"
