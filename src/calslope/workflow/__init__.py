"""Run the stage graph with Snakemake. Only `jobs` and `summary` may import a numerical library."""
