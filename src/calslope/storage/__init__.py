"""A study's files: the output directory, the work directory, the history, and comparisons of stored results.

A rerun with no job to run imports only `files`, `paths`, `output`, `history` and `work`. They must not import
a numerical library.
"""
