"""Stata, SPSS and SAS files, through the ReadStat library, which reads special missing values as null."""

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyreadstat import ReadstatError

from calslope.common.arrays import FloatArray
from calslope.readers.column import Column, build_date_column, build_error_column, convert_arrow_array
from calslope.readers.table import (
    ReadOptions,
    Table,
    build_corrupt_file_error,
    check_size,
    translate_library_errors,
)

type TemporalFormats = dict[str, Callable[[FloatArray], FloatArray] | str]
_ARROW_TYPES = {"string": pa.large_string(), "float": pa.float32()}


@dataclass(frozen=True)
class ReadStatFormat:
    """A file format's `name` and pyreadstat `read_file` function.

    `temporal_formats` maps a pattern of display formats to a conversion to days since 1970, or to an error.
    """

    name: str
    read_file: Callable[..., Any]
    temporal_formats: TemporalFormats

    def read_table(self, path: Path, options: ReadOptions) -> Table:
        """Read the columns that `options` selects from `path`."""
        # ReadStat knows only iconv's encodings, so it passes the bytes through and Python decodes them.
        decode = cache(lambda text: _decode_text(text, options))
        _, metadata = self.load_file(path, options, metadataonly=True)
        raw_names, expected_count = metadata.column_names, metadata.number_rows or 0
        if not all(raw_names):
            raise build_corrupt_file_error(self.name, "a column has no name")
        check_size(row_count=expected_count)
        names = list(map(decode, raw_names))
        selected = {i: raw_names[i] for i in options.select_indices(names)}
        values, metadata = self.load_file(path, options, usecols=[*selected.values()] or raw_names[:1])
        row_count = max(map(len, values.values()), default=0)
        check_size(row_count=row_count)
        if row_count < expected_count:
            raise build_corrupt_file_error(self.name, f"it ends after row {row_count} of {expected_count}")
        columns = {}
        with translate_library_errors(self.name, self._resave_hint):
            for i, name in selected.items():
                dtype = _ARROW_TYPES.get(metadata.readstat_variable_types[name], pa.float64())
                is_recoded = options.encoding and dtype == pa.large_string()
                cells = pa.array(
                    list(map(decode, values.pop(name))) if is_recoded else values.pop(name), dtype
                )
                column = self._convert_cells(cells, metadata.original_variable_types[name] or "")
                labels = (
                    {} if column.is_date or column.error else metadata.variable_value_labels.get(name, {})
                )
                columns[i] = replace(
                    column,
                    variable_label=decode(metadata.column_names_to_labels.get(name) or ""),
                    value_labels={decode(code): decode(label) for code, label in labels.items()},
                )
        return Table(names, columns, row_count)

    def load_file(self, path: Path, options: ReadOptions, **arguments: Any) -> tuple[dict[str, Any], Any]:
        """Return the values and metadata of `path`, read under `options` with pyreadstat's `arguments`."""
        arguments |= {"output_format": "dict", "encoding": options.encoding and "ISO-8859-1"}
        with translate_library_errors(self.name, self._resave_hint):
            try:
                values, metadata = self.read_file(path, disable_datetime_conversion=True, **arguments)
            except (UnicodeError, ReadstatError) as error:
                if re.search("encoding|codec|character set", str(error)):  # ReadStat exposes no error code
                    raise options.build_encoding_error() from None
                raise
        return values, metadata

    @property
    def _resave_hint(self) -> str:
        return f"Open it in {self.name.split()[0]}, and save it again or export it as CSV"

    def _convert_cells(self, cells: pa.Array, display_format: str) -> Column:
        for pattern, conversion in self.temporal_formats.items():
            if cells.type != pa.large_string() and re.fullmatch(pattern, display_format):
                if isinstance(conversion, str):
                    return build_error_column(f"({display_format}) {conversion}")
                return build_date_column(conversion(cells.to_numpy(zero_copy_only=False).astype(np.float64)))
        return convert_arrow_array(cells)


def _decode_text(text: Any, options: ReadOptions) -> Any:
    if not (options.encoding and isinstance(text, str)):
        return text
    try:  # incrementally, because a fixed-width field can end inside a multibyte character
        return codecs.getincrementaldecoder(options.encoding)().decode(text.encode("latin-1"))
    except UnicodeError:
        raise options.build_encoding_error() from None
