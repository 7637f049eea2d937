"""Tables, and the answers of analyses."""

import importlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from . import _native
from ._columns import STRUCT, Shape


def need(module: str, use: str) -> Any:
    """The package imports without any of the libraries that it can work with."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{use} needs {module}, which cannot be imported: {error}", name=module) from error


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

    def __repr__(self) -> str:
        return f"<kestrace.Table {self.columns}>"


class Answer(Mapping[str, Any]):
    """What an analysis found, under the keys of its JSON: a Table for rows, and else a plain value."""

    exceeded: bool
    """Whether a threshold among the options was exceeded."""

    def __init__(
        self, native: object, tables: Iterable[tuple[str, list[tuple[str, str]]]], text: str, data: str, exceeded: bool
    ) -> None:
        def table(name: str, columns: list[tuple[str, str]]) -> Table:
            return Table((Shape(*one) for one in columns), lambda shape: _native.answer_stream(native, shape, name))

        self._text, self._data, self.exceeded = text, data, exceeded
        self._members = self.to_dict() | {name: table(name, columns) for name, columns in tables}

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

    def __repr__(self) -> str:
        return f"<kestrace.Answer {list(self)}>"
