"""Render a document as one HTML page, through templates that a user can override."""

from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from jinja2 import ChoiceLoader, FileSystemLoader, PrefixLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from calslope.common.errors import InputError
from calslope.report.document import Document, Section, number_sections

_BUILT_IN_DIRECTORY = Path(__file__).parents[1] / "templates"
_TEMPLATE_NAMES = ("report.html", "summary.html", "blocks.html", "style.css", "custom.css")


def _create_environment(*override_directories: Path) -> SandboxedEnvironment:
    # A study file can name templates, and must never run code: hence the sandbox.
    loaders = [*map(FileSystemLoader, (*override_directories, _BUILT_IN_DIRECTORY))]
    environment = SandboxedEnvironment(
        loader=ChoiceLoader([*loaders, PrefixLoader({"calslope": loaders[-1]})]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment


_get_default_environment = cache(_create_environment)


def render_page(title: str, sections: Iterable[Section], subtitle: str = "") -> str:
    """Return a page in the report's style with `title`, `subtitle` and `sections` without figures."""
    return render_document(Document(title, number_sections(sections), subtitle))


def render_document(document: Document, templates: Path | None = None) -> str:
    """Return `document` as HTML. Files in the directory `templates` override the built-in templates."""
    if templates is None:
        return _get_default_environment().get_template("report.html").render(document=document)
    if not any((templates / name).is_file() for name in _TEMPLATE_NAMES):
        raise InputError(
            f"report.templates: {templates} is not a directory with any of {', '.join(_TEMPLATE_NAMES)}. "
            "Correct the path or the file name, or remove the key."
        )
    try:
        return _create_environment(templates).get_template("report.html").render(document=document)
    except (TemplateError, ArithmeticError, RecursionError, TypeError, ValueError) as error:
        description = _describe_error(error, templates)
        raise InputError(f"report.templates: {description}. Correct the template.") from None


def _describe_error(error: Exception, templates: Path) -> str:
    if isinstance(error, RecursionError):
        return 'a template extends itself; to extend the original, write {% extends "calslope/report.html" %}'
    file, line = getattr(error, "filename", None), getattr(error, "lineno", None)
    location = f"{file}, line {line}" if file and line else f"a template in {templates}"
    return f"{location} cannot be rendered ({type(error).__name__}: {error})"
