"""A run's results, in memory and as files in an output directory."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from calslope.common.errors import InputError
from calslope.results.migrations import MIGRATIONS
from calslope.results.model_files import write_model_files
from calslope.results.schema import TABLE_SPECS, Tables, build_table
from calslope.results.spec import ColumnKind, TableSpec
from calslope.results.spreadsheet import read_csv, write_csv
from calslope.study import Study, parse_section

FORMAT_VERSION = 2
_METADATA_PATH = Path("data/about.json")


@dataclass(frozen=True)
class Results:
    """The input of a report: the `study`, its `tables`, and the `extract` and `versions` that gave them."""

    study: Study
    tables: Tables
    extract: dict[str, str]  # its `name` and `sha256`
    versions: dict[str, str]  # of calslope, Python and the libraries

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    @property
    def seeds(self) -> dict[str, int]:
        """The seed of the random split, and of each variant that was bootstrapped."""
        split, variants, analyses = self.study.split, self.study.variants, self["analyses"]
        bootstrapped = analyses.loc[analyses["replicates"] > 0, "variant"].unique()
        seeds = {"split": split.seed} if split and split.fraction else {}
        return seeds | {f"bootstrap ({name})": variants[name].uncertainty.seed for name in bootstrapped}

    @property
    def metadata(self) -> dict[str, Any]:
        """The content of data/about.json."""
        return {
            "format_version": FORMAT_VERSION,
            "extract": self.extract,
            "study": self.study.dump_with_defaults(),
            "seeds": self.seeds,
            "versions": self.versions,
        }


def _get_table_path(directory: Path, name: str) -> Path:
    return directory / ("results.csv" if name == "results" else f"data/{name}.csv")


def write_results(results: Results, directory: Path) -> None:
    """Write `results` to `directory`: results.csv, the other tables under data/, and models/."""
    metadata_path = directory / _METADATA_PATH
    metadata_path.parent.mkdir(parents=True, exist_ok=True)
    metadata_path.write_text(
        json.dumps(results.metadata, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
    )
    for name, table in results.tables.items():
        write_csv(table, _get_table_path(directory, name))
    write_model_files(results.study, results.tables, directory)


def read_results(directory: Path) -> Results:
    """Read the results in `directory`, migrating an earlier format in memory. Raises InputError."""
    try:
        metadata = json.loads((directory / _METADATA_PATH).read_text(encoding="utf-8"))
        tables = _read_tables(directory, metadata["format_version"])
        return Results(
            parse_section(Study, metadata["study"]), tables, metadata["extract"], metadata["versions"]
        )
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be read ({error.strerror}). "
            "Give an output directory of calslope, with results.csv and all of data/."
        ) from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The tables in {directory} were changed ({error}). Restore the original files."
        ) from None


def _read_tables(directory: Path, version: int) -> Tables:
    if version > FORMAT_VERSION:
        raise InputError(f"{directory} has format version {version}, from a later release. Upgrade calslope.")
    tables = {name: _read_table(spec, directory, version) for name, spec in TABLE_SPECS.items()}
    for source_version in range(version, FORMAT_VERSION):
        tables = MIGRATIONS[source_version](tables)
    return tables


def _read_table(spec: TableSpec, directory: Path, version: int) -> pd.DataFrame:
    if spec.since_version > version:
        return build_table(spec.name)
    cells = read_csv(_get_table_path(directory, spec.name))
    columns = {
        column: cells[column] if kind is ColumnKind.TEXT else [float(cell or "nan") for cell in cells[column]]
        for column, kind in spec.columns.items()
        if spec.column_versions.get(column, spec.since_version) <= version
    }
    return build_table(spec.name, columns)
