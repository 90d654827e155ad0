"""The data, settings and software behind the results."""

import json
from collections.abc import Iterator
from functools import partial

from calslope.report.context import ReportContext, sanitize_text
from calslope.report.document import Block, Heading, Listing, Section, Table

_dump_json = partial(json.dumps, ensure_ascii=False)


def build_section(context: ReportContext) -> Section:
    """Return the supplement on the provenance of the results in `context`."""
    results = context.results
    rows = [
        ["Extract", sanitize_text(results.extract.get("name", ""))],
        ["SHA-256 of the extract", results.extract.get("sha256") or "none, since no file was read"],
        *([f"Seed: {sanitize_text(name)}", str(seed)] for name, seed in results.seeds.items()),
        ["Versions", ", ".join(f"{name} {version}" for name, version in results.versions.items())],
    ]
    blocks: list[Block] = [
        Table("provenance", "The extract, the seeds and the software", ["Item", "Value"], rows, words=(0, 1)),
        Heading("The study, with every default filled in"),
        Listing("\n".join(map(sanitize_text, _format_yaml(results.study.dump_with_defaults())))),
    ]
    return Section("provenance", "Provenance", blocks, is_supplement=True)


def _format_yaml(keys: dict[str, object]) -> Iterator[str]:
    """Yield `keys` as YAML, with one line for each key, model and variant."""
    for key, setting in keys.items():
        if key in ("models", "sensitivity") and isinstance(setting, dict) and setting:
            yield f"{key}:"
            yield from (f"  {_dump_json(name)}: {_dump_json(value)}" for name, value in setting.items())
        else:
            yield f"{key}: {_dump_json(setting)}"
