"""Performance measures: one module for each family."""
