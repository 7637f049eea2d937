"""A Spark data source: after register(spark), spark.read.format("kestrace"). The manual is docs/spark.md."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pyspark.sql import datasource, types

from ._columns import BYTES, DECIMAL, LIST, REAL, STRUCT, TEXT, Shape, signed_format
from ._fleet import AnalysedFleet, Fleet, find_paths
from ._selection import FILTER_KEYS
from .errors import UsageError

__all__ = ["KestraceDataSource", "register"]

_PARTITION_BYTES = 128 << 20
_OPTIONS = (
    "path",
    "paths",
    "table",
    "analysis",
    "columns",
    "gaps",
    "formats",
    "partitionBytes",
    "ignoreCorruptFiles",
    "pushdown",
)

_SPARK_TYPES = {
    "b": types.BooleanType(),
    "c": types.ByteType(),
    "s": types.ShortType(),
    "i": types.IntegerType(),
    "l": types.LongType(),
    DECIMAL: types.DecimalType(20, 0),
    REAL: types.DoubleType(),
    TEXT: types.StringType(),
    BYTES: types.BinaryType(),
}


def _spark_type(shape: Shape) -> Any:
    if shape.format == STRUCT:
        return types.StructType([types.StructField(child.name, _spark_type(child)) for child in shape.children])
    if shape.format == LIST:
        return types.ArrayType(_spark_type(shape.children[0]))
    return _SPARK_TYPES[signed_format(shape.format)]


def _shape(name: str, type: Any) -> Shape:
    if isinstance(type, types.StructType):
        return Shape(name, STRUCT, tuple(_shape(member.name, member.dataType) for member in type.fields))
    if isinstance(type, types.ArrayType):
        return Shape(name, LIST, (_shape("item", type.elementType),))
    for format, known in _SPARK_TYPES.items():
        if type == known:
            return Shape(name, format)
    raise UsageError(f"column {name!r} cannot be read as {type.simpleString()}")


class _Reader(datasource.DataSourceReader):
    def __init__(self, fleet: Fleet, columns: tuple[Shape, ...], partition_bytes: int) -> None:
        self.fleet, self.columns, self.partition_bytes = fleet, columns, partition_bytes

    def partitions(self) -> list[Any]:
        needs_names = "comm" in self.fleet.selection or any(column.name == "comm" for column in self.columns)
        return [datasource.InputPartition(piece) for piece in self.fleet.pieces(self.partition_bytes, needs_names)]

    def read(self, partition: Any) -> Iterator[Any]:
        # Spark makes up one empty partition where there are none.
        return self.fleet.read(partition.value, self.columns) if partition else iter(())

    def __getstate__(self) -> dict[str, Any]:
        """Every task gets a copy, and needs only its own file's path."""
        return vars(self) | {"fleet": replace(self.fleet, paths=[])}


class KestraceDataSource(datasource.DataSource):
    """The events of one or more types, or a table such as spans, or what an analysis finds, from any number of traces."""

    @classmethod
    def name(cls) -> str:
        return "kestrace"

    def _flag(self, name: str) -> bool:
        value = str(self.options.get(name, "false")).lower()
        if value not in ("true", "false"):
            raise UsageError(f"the option {name} is true or false, not {value!r}")
        return value == "true"

    def _fleet(self) -> Fleet:
        options, known = self.options, FILTER_KEYS + _OPTIONS
        others = {name: value for name, value in options.items() if name.lower() not in map(str.lower, known)}
        if others and "analysis" not in options:
            raise UsageError(f"no option {next(iter(others))!r}; there are {', '.join(known)}")
        patterns = json.loads(options["paths"]) if "paths" in options else [options.get("path")]
        if not any(name in options for name in ("event", "table", "analysis")) or not all(patterns):
            raise UsageError(
                'name the event and the files: .option("event", "sched_switch").load("traces/*.dat");'
                ' or in place of the event, "table" or "analysis"'
            )
        if options.get("gaps") == "yield":
            raise UsageError("a table has no rows for gaps")
        fleet = Fleet(
            paths=find_paths([pattern.removeprefix("file://") for pattern in patterns]),
            events=[name.strip() for name in options["event"].split(",")] if "event" in options else [],
            selection={key: options[key] for key in FILTER_KEYS if key in options and key != "event"},
            gaps=options.get("gaps", "warn"),
            formats=options.get("formats"),
            skips_bad=self._flag("ignoreCorruptFiles"),
        )
        if "table" not in options and "analysis" not in options:
            return fleet
        own = {name: {"true": True, "false": False}.get(value, value) for name, value in others.items()}
        fleet.selection = {**fleet.selection, **own, "event": fleet.events or None}
        return AnalysedFleet(**vars(fleet), table=options.get("table"), analysis=options.get("analysis"))

    def schema(self) -> Any:
        names = [name.strip() for name in self.options["columns"].split(",")] if "columns" in self.options else None
        return _spark_type(Shape("", STRUCT, self._fleet().columns(names)))

    def reader(self, schema: Any) -> Any:
        size = str(self.options.get("partitionBytes", _PARTITION_BYTES))
        if not size.isdecimal() or not int(size):
            raise UsageError(f"the option partitionBytes is a whole number above 0, not {size!r}")
        # There is no pushFilters(): Spark 4.1 would reuse one query's narrowed read for the frame's next query.
        return _Reader(self._fleet(), _shape("", schema).children, int(size))


def register(spark: Any) -> None:
    """Adds the format "kestrace" to a SparkSession."""
    spark.dataSource.register(KestraceDataSource)
