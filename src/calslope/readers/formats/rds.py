"""A data frame, tibble or data.table saved by R's saveRDS."""

import re
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import rdata
from rdata.parser import RObject, RObjectType

from calslope.common.arrays import FloatArray
from calslope.common.errors import InputError
from calslope.readers.column import (
    DURATION_ERROR,
    Column,
    build_date_column,
    build_error_column,
    convert_arrow_array,
)
from calslope.readers.table import (
    ReadOptions,
    Table,
    build_corrupt_file_error,
    check_size,
    translate_library_errors,
)

_RESAVE_HINT = (
    "In R, load it with x <- readRDS(file) and save it without extra attributes: "
    'saveRDS(data.frame(x, check.names = FALSE), file, compress = "gzip")'
)
_VECTOR_TYPES = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
_ERROR_BY_CLASS = {
    **dict.fromkeys(
        ["yearmon", "yearqtr", "dates", "nanotime", "POSIXlt"], "needs converting with as.Date()"
    ),
    **dict.fromkeys(["ITime", "times", "Duration", "Period", "Interval"], DURATION_ERROR),
}


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read the columns that `options` selects from the RDS file at `path`."""
    with translate_library_errors("R data", _RESAVE_HINT), warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(path.read_bytes(), extension=".rds")
        # The library's default constructors lose dates and merge duplicate names, so none are passed.
        encoding = options.encoding or parsed.extra.encoding or "utf-8"
        frame = _RVector(
            parsed.object, rdata.conversion.SimpleConverter({}, default_encoding=encoding), options
        )
        if "data.frame" not in frame.get_attribute("class"):
            raise InputError("The file holds an R object that is not a data frame. Save one with saveRDS.")
        names, row_names = frame.get_attribute("names"), frame.get_attribute("row.names")
        row_count = int(abs(row_names[1])) if len(row_names) == 2 and row_names[0] is None else len(row_names)
        check_size(row_count=row_count)
        table = Table(names, {}, row_count)
        for index in options.select_indices(names):
            vector = replace(frame, node=frame.node.value[index])
            label = "".join(map(str, vector.get_attribute("label")[:1]))
            table.columns[index] = replace(vector.to_column(), variable_label=label)
            table.notes += [f"Column {names[index]!r} {note}." for note in vector.list_notes()]
    if any(len(column.cells) != row_count and not column.error for column in table.columns.values()):
        raise build_corrupt_file_error("R data", "its columns differ in length")
    return table


@dataclass(frozen=True)
class _RVector:
    node: RObject
    converter: Any
    options: ReadOptions

    def find_attribute(self, name: str) -> _RVector | None:
        pair = self.node.attributes  # a linked list; only the requested attribute is converted
        while pair is not None and pair.info.type is RObjectType.LIST:
            if self.converter.convert(pair.tag) == name and pair.value[0].info.type in _VECTOR_TYPES:
                return replace(self, node=pair.value[0])
            pair = pair.value[1]
        return None

    def get_attribute(self, name: str) -> list[Any]:
        return vector.to_arrow().to_pylist() if (vector := self.find_attribute(name)) else []

    def list_notes(self) -> list[str]:
        classes = self.get_attribute("class")
        if "difftime" in classes:
            return [f"holds time differences in {''.join(self.get_attribute('units'))}"]
        lacks_zone = "POSIXct" in classes and not any(self.get_attribute("tzone")[:1])
        return ["holds times with no time zone, which were read as UTC"] * lacks_zone

    def to_arrow(self) -> pa.Array:
        values = self.node.value
        if self.node.info.type is not RObjectType.STR:
            return pa.array(np.ma.getdata(values), mask=np.ma.getmaskarray(values), from_pandas=True)
        strings = [self.converter.convert(value) for value in values]
        if any(isinstance(string, bytes) for string in strings):
            raise self.options.build_encoding_error()
        return pa.array(strings, pa.large_string())

    def to_column(self) -> Column:
        classes = self.get_attribute("class")
        for name in filter(_ERROR_BY_CLASS.__contains__, classes):
            return build_error_column(f"(class {name}) {_ERROR_BY_CLASS[name]}")
        if self.node.info.type not in _VECTOR_TYPES or self.get_attribute("dim")[1:] not in ([], [1]):
            return build_error_column(
                "holds a list or a matrix, such as a Surv object. Split it into columns"
            )
        if "factor" in classes:
            cells = pa.array(self.get_attribute("levels"), pa.string()).take(pc.subtract(self.to_arrow(), 1))
            return replace(convert_arrow_array(cells), is_factor=True)
        if "integer64" in classes:
            integers = np.ma.getdata(self.node.value).view(np.int64)
            return convert_arrow_array(pa.array(integers, mask=integers == np.iinfo(np.int64).min))
        column = convert_arrow_array(self.to_arrow())
        if "Date" in classes:
            return build_date_column(column.to_floats())
        if "POSIXct" in classes:
            return _convert_posixct(column.to_floats(), [*self.get_attribute("tzone"), ""][0] or "UTC")
        return self._apply_haven_attributes(column)

    def _apply_haven_attributes(self, column: Column) -> Column:
        """Apply the value labels and user-missing values that haven imports from Stata and SPSS."""
        if labels := self.find_attribute("labels"):
            pairs = zip(labels.to_arrow().to_pylist(), labels.get_attribute("names"), strict=False)
            column = replace(
                column, value_labels={code: text for code, text in pairs if None not in (code, text)}
            )
        codes, bounds = self.get_attribute("na_values"), self.get_attribute("na_range")
        is_missing = pc.is_in(column.cells, pa.array(codes, None if codes else column.cells.type))
        if bounds:
            is_missing = pc.or_(
                is_missing, (bounds[0] <= column.to_floats()) & (column.to_floats() <= bounds[1])
            )
        return (
            replace(column, cells=pc.if_else(is_missing, None, column.cells)) if codes or bounds else column
        )


def _convert_posixct(seconds: FloatArray, zone: str) -> Column:
    if match := re.fullmatch(r"[A-Za-z]{3,}([-+]?)(\d\d?)(:\d\d)?", zone):  # POSIX: UTC+1 is west of UTC
        zone = f"{'+' if match[1] == '-' else '-'}{match[2]:0>2}{match[3] or ':00'}"
    is_valid = np.abs(seconds) < 1e12
    microseconds = pa.array(np.round(np.where(is_valid, seconds, 0) * 1e6).astype(np.int64))
    try:
        days = convert_arrow_array(microseconds.cast(pa.timestamp("us", zone))).to_floats()
    except pa.ArrowInvalid:
        return build_error_column(
            f"has the unknown time zone {zone!r}. Set its tzone attribute to a known one"
        )
    return build_date_column(np.where(is_valid, days, seconds / 86_400))
