"""The report: one document, built from the aggregate tables alone, in HTML, Word and LaTeX."""

from calslope.report.formats.html import render_page
from calslope.report.writing import build_figure, render_html, render_report, write_latex, write_report

__all__ = ["build_figure", "render_html", "render_page", "render_report", "write_latex", "write_report"]
