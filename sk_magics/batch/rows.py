"""Lists, series and frames as columns of arguments, and results in the shape that the rows came in."""

import contextlib
import dataclasses
import enum
import importlib
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from sk_magics.base.errors import ArgumentError, suggest
from sk_magics.base.text import is_missing, is_table, plain, to_text
from sk_magics.functions.function import Function
from sk_magics.functions.hints import Hint
from sk_magics.functions.parameter import Parameter

_LIBRARIES = ("pandas", "polars", "pyarrow")


def is_lazy(rows: Any) -> bool:
    return hasattr(type(rows), "__dask_graph__")


def column_names(frame: Any) -> list[Any]:
    return list(frame.column_names if _library(frame).__name__ == "pyarrow" else frame.columns)


def match_columns(function: Function, names: Iterable[Any], constants: Mapping[str, Any]) -> dict[str, Any]:
    """The column for each parameter that has one. A required parameter with none is an error."""
    names, matched = list(names), {}
    for parameter in _open_parameters(function, constants):
        found = [name for name in names if name == parameter.name]
        found = found or [name for name in names if str(name).strip().casefold() == parameter.name.casefold()]
        if len(found) > 1:
            raise ArgumentError(f"The columns {found} all match the parameter {parameter.name!r}. Keep one.")
        if found:
            matched[parameter.name] = found[0]
        elif parameter.required:
            raise ArgumentError(
                f"{function.qualified_name} needs {parameter.name!r}, and no column has that name."
                f"{suggest(parameter.name, map(str, names))} Rename a column, map over one, or give a constant."
            )
    if not matched:
        raise ArgumentError(f"No column matches a parameter of {function!r}.")
    return matched


def _open_parameters(function: Function, constants: Mapping[str, Any]) -> list[Parameter]:
    if not (found := [each for each in function.parameters if each.name not in constants]):
        raise ArgumentError(f"{function!r} has no parameter left to take the rows' values.")
    return found


def first_open(function: Function, constants: Mapping[str, Any]) -> str:
    """The parameter that takes the values of a list or series. No other may be left without a value."""
    parameters = _open_parameters(function, constants)
    name = next((each for each in parameters if each.required), parameters[0]).name
    function.parameters.require(function.qualified_name, {*constants, name})
    return name


class Rows:
    """The arguments of each call. `constants` are by their parameters' own names."""

    def __init__(self, function: Function, source: Any, constants: Mapping[str, Any]) -> None:
        self._function, self._constants, self._source = function, constants, source
        for name, value in constants.items():
            if parameter := function.parameters.find(name):
                parameter.coerce(value)
            if value is not None and is_missing(value):
                raise ArgumentError(f"The constant {name} is a missing value.")
        self.columns = self._table_columns(source) if is_table(source) else self._list_columns(source)
        self._optional = (
            {each.name for each in function.parameters if not each.required} if len(self.columns) > 1 else set()
        )

    def _table_columns(self, table: Any) -> dict[str, Sequence[Any]]:
        import narwhals

        if narwhals.dependencies.is_into_series(table):
            return {first_open(self._function, self._constants): column_values(table)}
        matched = match_columns(self._function, column_names(table), self._constants)
        return {parameter: column_values(table[name]) for parameter, name in matched.items()}

    def _list_columns(self, source: Any) -> dict[str, Sequence[Any]]:
        if isinstance(source, str | bytes | Mapping) or not isinstance(source, Iterable):
            hint = " Call .collect() first." if hasattr(source, "collect") else ""
            raise ArgumentError(f"map takes a list, a series or a data frame, not a {type(source).__name__}.{hint}")
        if getattr(getattr(source, "dtype", None), "kind", "") == "M":
            source = cast(Any, source).astype("datetime64[us]")  # numpy lists nanoseconds as plain numbers
        items = source.tolist() if hasattr(source, "tolist") else list(source)
        present = [item for item in items if not is_missing(item)]
        first = _open_parameters(self._function, self._constants)[0]
        takes_records = first.schema.get("type") == "object" and not any(
            first.name in item for item in present[:1] if isinstance(item, Mapping)
        )
        if not items:
            return {first.name: []}
        if not present or takes_records or not all(isinstance(item, Mapping) for item in present):
            return {first_open(self._function, self._constants): items}
        names = dict.fromkeys(name for item in present for name in item)
        matched = match_columns(self._function, names, self._constants)
        return {
            parameter: [item.get(name) if isinstance(item, Mapping) else None for item in items]
            for parameter, name in matched.items()
        }

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def arguments(self, at: int) -> dict[str, Any] | None:
        """One row's own arguments, or None if an input is missing. A gap in an optional column takes the default."""
        found = {}
        for name, column in self.columns.items():
            if not is_missing(column[at]):
                found[name] = column[at]
            elif name not in self._optional:
                return None
        return found or None

    def shaped(self, results: list[Any], *, spread: bool = False) -> Any:
        """The results as a list, or in the rows' own library and on their index."""
        if not spread:
            return series_like(self._source, self._function.name, results) if is_table(self._source) else results
        records = [{} if each is None else _fields(each) for each in results]
        names = dict.fromkeys([*field_names(self._function.returns), *(name for each in records for name in each)])
        if not is_table(self._source):
            return [{name: each.get(name) for name in names} for each in records]
        return frame_like(self._source, {name: [each.get(name) for each in records] for name in names})


def column_values(series: Any) -> list[Any]:
    import narwhals

    values: list[Any] = narwhals.from_native(series, series_only=True).to_list()
    return values


def _library(table: Any) -> Any:
    names = (each.__module__.partition(".")[0] for each in type(table).__mro__)  # it may be the user's subclass
    return importlib.import_module(next((each for each in names if each in _LIBRARIES), "pandas"))


def _is_beyond_arrow(value: Any) -> bool:
    return isinstance(value, enum.Enum | list) or bool(field_names(type(value)))


def series_like(table: Any, name: str, values: list[Any]) -> Any:
    library, kinds = _library(table), set(map(type, values)) - {type(None)}
    if library.__name__ == "pyarrow":
        try:
            return library.chunked_array([[plain(each) if _is_beyond_arrow(each) else each for each in values]])
        except (library.ArrowException, OverflowError):  # mixed types
            return library.chunked_array([[each if each is None else to_text(each) for each in values]])
    if library.__name__ == "polars":
        if len(kinds) < 2 or kinds == {int, float}:  # else Polars would turn them all into one type
            with contextlib.suppress(TypeError, ValueError, OverflowError, library.exceptions.PolarsError):
                return library.Series(name, values, dtype=library.Float64 if float in kinds else None)
        return library.Series(name, values, dtype=library.Object)
    # Left to itself, pandas turns whole numbers into floats to make room for a gap.
    has_gaps = kinds in ({int}, {bool}) and None in values
    data = library.array(values) if has_gaps else values
    return library.Series(
        data, index=table.index, name=name, dtype=None if kinds <= {str, int, float, bool} else object
    )


def frame_like(table: Any, columns: Mapping[str, list[Any]]) -> Any:
    library = _library(table)
    series = {name: series_like(table, name, values) for name, values in columns.items()}
    if library.__name__ == "pyarrow":
        return library.table(series)
    if library.__name__ == "polars":
        return library.DataFrame(series)
    return library.DataFrame({name: each.array for name, each in series.items()}, index=table.index)


def field_names(record_type: Any) -> list[str]:
    if dataclasses.is_dataclass(record_type):
        return [field.name for field in dataclasses.fields(record_type)]
    if typing.is_typeddict(record_type):
        return list(record_type.__annotations__)
    return list(getattr(record_type, "model_fields", getattr(record_type, "_fields", ())))


def check_spreadable(function: Function) -> None:
    """Refuse before anything is paid for, where the result's type shows that it is no record."""
    schema = Hint(function.returns).schema
    may_be_record = any(each.get("type", "object") == "object" for each in schema.get("anyOf", [schema]))
    if not (may_be_record or field_names(function.returns)):
        raise ArgumentError(f"spread=True needs a record result, and {function!r} gives none.")


def _fields(record: Any) -> Mapping[str, Any]:
    if isinstance(record, Mapping):
        return record
    return {name: getattr(record, name) for name in field_names(type(record))} or {"value": record}
