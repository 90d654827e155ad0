"""Numbering and cross-references in the document model."""

import pandas as pd

from calslope.report.document import CrossReference, Figure, Paragraph, Section, Table, number_sections


def create_table(key):
    return Table(key, "Title", ["Name"], [["a"]])


def create_figure(key, panels=()):
    return Figure(key, "Title", "", "", pd.DataFrame(), draw=None, panels=panels)


def test_number_sections_numbers_the_supplement_separately_and_last():
    sections = number_sections(
        [
            Section("extra", "Extra", [create_table("a"), create_figure("b")], is_supplement=True),
            Section("summary", "Summary", [create_figure("c")]),
            Section("empty", "Empty", []),
            Section("main", "Main", [create_table("d"), create_figure("e", [create_figure("e")] * 2)]),
        ]
    )
    assert [(block.label, block.key) for section in sections for block in section.blocks] == [
        ("", "figure-summary-c"),
        ("Table 1", "table-01-d"),
        ("Figure 1", "figure-01-e"),
        ("Table S1", "table-s01-a"),
        ("Figure S1", "figure-s01-b"),
    ]
    assert [section.key for section in sections] == ["summary", "main", "extra"]
    assert [panel.key for panel in sections[1].blocks[1].panels] == ["figure-01-e-1", "figure-01-e-2"]


def test_number_sections_resolves_cross_references():
    texts = [
        CrossReference("Model {} differs ({}).", ["table:a", "figure:missing"]),
        CrossReference("See ", ["extra"]),
    ]
    main, _ = number_sections(
        [
            Section("main", "Main", [*map(Paragraph, texts), create_table("a")]),
            Section("extra", "Extra", [create_table("a")] * 3, is_supplement=True),
        ]
    )
    expected = ["Model {} differs (Table 1; Table S1 to Table S3).", "See Extra"]
    assert [block.text for block in main.blocks[:2]] == expected
