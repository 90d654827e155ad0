"""SAS .sas7bdat files, and .xpt transport files of versions 5 and 8."""

import re
from pathlib import Path

import pyreadstat

from calslope.common.errors import InputError
from calslope.readers.column import DURATION_ERROR
from calslope.readers.formats.readstat import ReadStatFormat, TemporalFormats
from calslope.readers.table import ReadOptions, Table, build_corrupt_file_error

_EPOCH_OFFSET = 3_653  # days from 1960-01-01 to 1970-01-01
_DATE_FORMATS = (
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ|MONYY|YYMON|(WORD|WEEK)DAT[EX]|JULIAN|JULDAY|"
    r"PDJUL[GI]|DAY|DOWNAME|MONNAME|MONTH|QTRR?|WEEKDAY|(YY)?WEEK[UVW]|YEAR|NENGO|MINGUO|H(EB)?DATE|"
    r"NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|(E|B|IS|ND)8601DA"
)
_DATETIME_FORMATS = (
    r"DATETIME|DATEAMPM|DT(DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|MDYAMPM|NLDATM[A-Z]*|[A-Z]{3}DFDT|"
    r"(E|B|IS|ND)8601(DT|DN|DX|DZ|LX)"
)
_TIME_FORMATS = r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|NLTIM(E|AP)|(E|B|IS|ND)8601(TM|TX|TZ|LZ)"
_FORMATS: TemporalFormats = {
    rf"(?i)({_DATE_FORMATS})[\d.]*": lambda days: days - _EPOCH_OFFSET,
    rf"(?i)({_DATETIME_FORMATS})[\d.]*": lambda seconds: (seconds - _EPOCH_OFFSET * 86_400) / 86_400,
    rf"(?i)({_TIME_FORMATS})[\d.]*": f"{DURATION_ERROR} (in SAS: days = column / 86400)",
}
_SAS = ReadStatFormat("SAS", pyreadstat.read_sas7bdat, _FORMATS)
_XPORT = ReadStatFormat("SAS transport", pyreadstat.read_xport, _FORMATS)
_RECORD_BYTES = 80


def read_table(path: Path, options: ReadOptions) -> Table:
    """Read the columns that `options` selects from the SAS file at `path`."""
    if path.suffix.lower() != ".xpt":
        return _SAS.read_table(path, options)
    _, metadata = _XPORT.load_file(path, options, metadataonly=True)
    _check_transport_file(path.read_bytes(), sum(metadata.variable_storage_width.values()))
    return _XPORT.read_table(path, options)


def _check_transport_file(content: bytes, row_bytes: int) -> None:
    """The format stores no row count, but it has complete records, and only padding follows the last row."""
    if len(re.findall(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)", content)) > 1:
        raise InputError("The transport file holds several data sets. Export only the extract.")
    header, size = re.search(rb"HEADER RECORD\*{7}OBS", content), len(content)
    padding_bytes = (size - header.start() - _RECORD_BYTES) % row_bytes if header and row_bytes else size
    if size % _RECORD_BYTES or content[size - padding_bytes :].strip(b" \0"):
        raise build_corrupt_file_error(_XPORT.name, "it ends in the middle of a row")
