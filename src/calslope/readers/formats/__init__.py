"""One module per file format, with `read_table(path, options) -> Table`, and the code that they share."""
