"""The exports in LibreOffice and LaTeX."""

import shutil
import subprocess

import pytest

from calslope.report import write_latex
from calslope.report.document import Table
from calslope.report.formats.latex import render_table
from tests.support.report_files import get_output_directory, require_program
from tests.support.report_studies import HOSTILE, get_results

pytestmark = pytest.mark.e2e


def run_program(name, *arguments, cwd):
    process = subprocess.run([require_program(name), *arguments], cwd=cwd, capture_output=True, timeout=300)
    output = process.stdout.decode(errors="replace")
    assert process.returncode == 0, output[-2000:]
    return output


def read_pages(path):
    text = run_program("pdftotext", "-layout", path.name, "-", cwd=path.parent)
    return [" ".join(page.split()) for page in text.split("\f")]


def compile_latex(engine, path):
    options = ["-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape"]
    assert "Missing character" not in run_program(engine, *options, path.name, cwd=path.parent)
    return read_pages(path.with_suffix(".pdf"))


def check_example_pages(pages):
    main_page_count = [page.startswith("Supplement") for page in pages].index(True)
    main_part, supplement = " ".join(pages[:main_page_count]), " ".join(pages[main_page_count:])
    assert main_page_count <= 6
    slopes = get_results("example")["results"].query(
        "measure == 'slope' and variant == 'primary' and subgroup == 'all' and horizon == 5"
    )
    assert len(slopes) == 2
    for row in slopes.itertuples():
        assert f"{row.estimate:.2f} ({row.lower:.2f} to {row.upper:.2f})" in main_part
    assert all(f"{kind} 1. " in main_part and f"{kind} S1. " in supplement for kind in ("Table", "Figure"))


def test_word_report_opens_in_libreoffice(tmp_path):
    for name in ("example", "hostile"):
        shutil.copy(get_output_directory(name) / "report.docx", tmp_path / f"{name}.docx")
    options = [
        f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
        "pdf",
    ]
    run_program("soffice", *options, "example.docx", "hostile.docx", cwd=tmp_path)
    check_example_pages(read_pages(tmp_path / "example.pdf"))
    hostile = " ".join(read_pages(tmp_path / "hostile.pdf"))
    assert [text for text in HOSTILE if text not in hostile] == []


def test_write_latex_compiles_under_a_file_name_with_a_space(tmp_path):
    write_latex(get_results("example"), tmp_path / "my paper_2.tex")
    check_example_pages(compile_latex("pdflatex", tmp_path / "my paper_2.tex"))


@pytest.mark.parametrize(("engine", "chinese"), [("pdflatex", "[U+7814][U+7A76]"), ("xelatex", "研究")])
def test_latex_report_escapes_user_text(engine, chinese, tmp_path):
    path = shutil.copytree(get_output_directory("hostile"), tmp_path / "hostile") / "report.tex"
    compile_latex(engine, path)  # the second run reads the .aux file of the first
    title = compile_latex(engine, path)[0].partition("Abstract")[0]
    expected = [text.replace("研究", chinese) for text in (*HOSTILE, "\\input{/x}", "<<7>>")]
    assert [text for text in expected if text.replace(" ", "") not in title.replace(" ", "")] == []


def test_render_table_compiles_with_any_character(tmp_path):
    characters = "".join(map(chr, [*range(0x20, 0x7F), *range(0xA0, 0x500), 0x2028, 0x1F600]))
    rows = [[characters[start : start + 30], "1"] for start in range(0, len(characters), 30)]
    table = Table(
        "any", characters[:200], ["[a]", "*"], [["[b]", "a--b"], ["*", ""], *rows], characters[:100]
    )
    (tmp_path / "report.tex").write_text(
        "\\documentclass{article}\\usepackage[T1]{fontenc}\\usepackage{lmodern,array,booktabs,longtable}\n"
        f"\\begin{{document}}\n{render_table(table)}\\end{{document}}\n",
        encoding="utf-8",
    )
    assert "[b] a--b *" in " ".join(compile_latex("pdflatex", tmp_path / "report.tex"))
