"""The figures. Builders return a `Drawing`; only `export`, `editable` and `fonts` import matplotlib."""
