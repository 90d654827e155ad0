{% macro run(text, bold=false) %}
<w:r>{% if bold %}<w:rPr><w:b/></w:rPr>{% endif %}<w:t xml:space="preserve">{{ text }}</w:t></w:r>
{%- endmacro %}

{% macro paragraph(style, text, lead="", keep_next=false) %}
<w:p><w:pPr><w:pStyle w:val="{{ style }}"/>{% if keep_next %}<w:keepNext/>{% endif %}</w:pPr>
{% if lead %}{{ run(lead ~ ". ", true) }}{% endif %}{{ run(text) }}</w:p>
{% endmacro %}

{% macro row(table, cells, widths, keep_next, is_header=false) %}
{% set indented = table.padded_columns + [0] * (table.grouped and not is_header) %}
<w:tr><w:trPr><w:cantSplit/>{% if is_header %}<w:tblHeader/>{% endif %}</w:trPr>
{% for cell in cells %}
<w:tc><w:tcPr><w:tcW w:w="{{ widths[loop.index0] }}" w:type="dxa"/>
{% if is_header %}<w:tcBorders><w:bottom w:val="single" w:sz="4" w:color="000000"/></w:tcBorders><w:vAlign w:val="bottom"/>{% endif %}
</w:tcPr><w:p><w:pPr><w:pStyle w:val="Cell"/>{% if keep_next %}<w:keepNext/>{% endif %}
{% if loop.index0 not in table.words %}<w:jc w:val="right"/>{% elif loop.index0 in indented %}<w:ind w:left="120"/>{% endif %}
</w:pPr><w:r>{% if is_header %}<w:rPr><w:b/></w:rPr>{% endif %}<w:t xml:space="preserve">{{ cell }}</w:t></w:r></w:p></w:tc>
{% endfor %}
</w:tr>
{% endmacro %}

{% macro table(block) %}
{% set widths = [] %}
{% for fraction in block.width_fractions %}{% set _ = widths.append((fraction * width) | int) %}{% endfor %}
{{ paragraph("Caption", block.title, block.label, keep_next=true) }}
<w:tbl><w:tblPr><w:tblW w:w="{{ widths | sum }}" w:type="dxa"/>
<w:tblBorders><w:top w:val="single" w:sz="8" w:color="000000"/><w:bottom w:val="single" w:sz="8" w:color="000000"/></w:tblBorders>
<w:tblLayout w:type="fixed"/><w:tblCellMar><w:left w:w="50" w:type="dxa"/><w:right w:w="50" w:type="dxa"/></w:tblCellMar></w:tblPr>
<w:tblGrid>{% for column_width in widths %}<w:gridCol w:w="{{ column_width }}"/>{% endfor %}</w:tblGrid>
{{ row(block, block.columns, widths, true, is_header=true) }}
{% for group, rows in block.groups %}
{% if block.grouped %}
<w:tr><w:tc><w:tcPr><w:gridSpan w:val="{{ widths | length }}"/></w:tcPr>
<w:p><w:pPr><w:pStyle w:val="Cell"/><w:keepNext/></w:pPr>{{ run(group, true) }}</w:p></w:tc></w:tr>
{% endif %}
{% for cells in rows %}{{ row(block, cells, widths, block.is_short) }}{% endfor %}
{% endfor %}
</w:tbl>
{{ paragraph("Note", block.note) }}
{% endmacro %}
<w:body xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
{{ paragraph("Title", document.title) }}
{{ paragraph("Subtitle", document.subtitle) }}
{% for section in document.sections %}
{% if section is sameas (document.supplement | first | default(none)) %}
<w:p><w:pPr><w:pStyle w:val="Title"/><w:keepNext/><w:pageBreakBefore/></w:pPr>{{ run("Supplement") }}</w:p>
{% endif %}
{{ paragraph("Heading1", section.title) }}
{# The abstract's figure precedes its text only so that it floats in HTML. #}
{% set figures = section.blocks | selectattr("kind", "eq", "figure") | rejectattr("label") | list %}
{% for block in section.blocks | reject("in", figures) | list + figures %}
{% if block.kind == "paragraph" %}
{{ paragraph("Normal", block.text, block.lead) }}
{% elif block.kind == "heading" %}
{{ paragraph("Heading2", block.text) }}
{% elif block.kind == "items" %}
{% for item in block.items %}{{ paragraph("ListNumber" if block.numbered else "ListBullet", item) }}{% endfor %}
{% elif block.kind == "listing" %}
{% for line in block.text.splitlines() %}{{ paragraph("Listing", line) }}{% endfor %}
{% elif block.kind == "table" %}
{{ table(block) }}
{% else %}
<w:p><w:pPr><w:keepNext/><w:spacing w:before="160" w:after="0"/></w:pPr><w:r><w:drawing>{{ drawings[block.key] | safe }}</w:drawing></w:r></w:p>
{{ paragraph("Caption", block.title, block.label, keep_next=true) }}
{{ paragraph("Note", block.note) }}
{% endif %}
{% endfor %}
{% endfor %}
{{ paragraph("Note", document.footer) }}
</w:body>
