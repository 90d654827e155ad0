"""Select the font for each text that matplotlib paints."""

import atexit
import gc
import shutil
from functools import cache
from tempfile import mkdtemp

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties

FAMILY = "DejaVu Sans"  # bundled with matplotlib
_COMMON_CHARACTERS = frozenset("−–…’δ²≤≥").union(map(chr, range(0x20, 0x7F)))


def list_fallback_families(text: str) -> list[str]:
    """Return the installed font families for the characters of `text` that `FAMILY` lacks."""
    return sorted(filter(None, {*map(_find_fallback_family, set(text) - _COMMON_CHARACTERS - {"\n"})}))


@cache
def _find_fallback_family(character: str) -> str | None:
    if _has_glyph(font_manager.findfont(FAMILY), character):
        return None
    regular_fonts = sorted(
        (f for f in font_manager.fontManager.ttflist if f.style == "normal" and f.weight in (400, "normal")),
        key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name, font.fname),
    )
    families = (
        f.name for f in regular_fonts if "Last Resort" not in f.name and _has_glyph(f.fname, character)
    )
    return next(families, None)


def _has_glyph(path: str, character: str) -> bool:
    try:
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    except OSError, RuntimeError:  # uninstalled since matplotlib cached its font list
        return False


def select_export_font(text: str, size: float) -> FontProperties:
    """Return the font for `text` in `size` points.

    Common characters use a small subset of `FAMILY`, so that each PDF need not parse the full font again.
    """
    if _COMMON_CHARACTERS.issuperset(text):
        return _get_subset_font(size)
    return FontProperties(family=[FAMILY, *list_fallback_families(text)], size=size)


@cache
def _get_subset_font(size: float) -> FontProperties:
    return FontProperties(fname=f"{_create_subset_directory()}/subset.ttf", size=size)


@cache
def _create_subset_directory() -> str:
    from fontTools import subset  # type: ignore[import-untyped]

    options = subset.Options(glyph_names=True, notdef_outline=True, hinting=False)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    subsetter, directory = subset.Subsetter(options), mkdtemp(prefix="calslope-font-")
    atexit.register(_remove_subset_directory, directory)
    subsetter.populate(text="".join(_COMMON_CHARACTERS))
    with subset.load_font(str(font_manager.findfont(FAMILY)), options) as font:
        subsetter.subset(font)
        font.save(f"{directory}/subset.ttf")
    return directory


def _remove_subset_directory(directory: str) -> None:
    """Close the font first: Windows cannot delete an open file, and matplotlib's cache keeps it open."""
    font_manager._get_font.cache_clear()  # type: ignore[attr-defined]
    gc.collect()  # renderers hold the font in reference cycles
    shutil.rmtree(directory, ignore_errors=True)
