"""The statistics. They see arrays only: no files, no study and no pandas."""
