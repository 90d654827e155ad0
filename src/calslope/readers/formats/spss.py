"""SPSS .sav and .zsav files. User-missing values are read as missing."""

import subprocess
import sys
from pathlib import Path

import pyreadstat

from calslope.readers.column import DURATION_ERROR
from calslope.readers.formats.readstat import ReadStatFormat, TemporalFormats
from calslope.readers.table import ReadOptions, Table, build_corrupt_file_error

_EPOCH_OFFSET = 141_428 * 86_400  # seconds from 1582-10-14 to 1970-01-01
_FORMATS: TemporalFormats = {
    r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*": lambda seconds: (seconds - _EPOCH_OFFSET) / 86_400,
    r"[DM]?TIME[\d.]*": f"{DURATION_ERROR} (in SPSS: COMPUTE days = CTIME.DAYS(column))",
}
_SPSS = ReadStatFormat("SPSS", pyreadstat.read_sav, _FORMATS)
_PROBE = "import sys, pyreadstat; pyreadstat.read_sav(sys.argv[1], metadataonly=True, output_format='dict')"


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read the columns that `options` selects from the SPSS file at `path`."""
    # A corrupt variable dictionary can crash ReadStat, so a subprocess parses it first.
    probe = subprocess.run([sys.executable, "-P", "-c", _PROBE, path], capture_output=True, check=False)
    if probe.returncode not in (0, 1):
        raise build_corrupt_file_error(_SPSS.name, "its variable dictionary is invalid")
    return _SPSS.read_table(path, options)
