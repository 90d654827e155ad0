"""Column lookup by name."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches

from calslope.common.text import join_first_items
from calslope.readers.normalization import fold_case


def normalize_name(name: str) -> str:
    """Return a lookup key for `name`. Statistical packages replace spaces in a name with underscores."""
    return fold_case(name.replace("_", " "))


class NameIndex:
    """An index of `names` that ignores letter case, whitespace and underscores."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._indices_by_key: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            if name:
                self._indices_by_key[normalize_name(name)].append(index)

    def find_indices(self, name: str) -> list[int]:
        """Return the indices of the closest matches of `name`; an exact match takes precedence."""
        matches = self._indices_by_key.get(normalize_name(name), [])
        caseless = [i for i in matches if fold_case(self._names[i]) == fold_case(name)]
        return [i for i in caseless if self._names[i].strip() == name.strip()] or caseless or matches

    def suggest_name(self, name: str) -> str:
        """Return a hint for an unknown `name`: the nearest name, or else all names."""
        for key in get_close_matches(normalize_name(name), self._indices_by_key, n=1, cutoff=0.7):
            return f"Did you mean {self._names[self._indices_by_key[key][0]]!r}?"
        return f"Its columns are {join_first_items([repr(name) for name in self._names if name], 20)}."
