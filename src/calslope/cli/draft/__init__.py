"""The commented study file that `calslope init` drafts from an extract."""

from calslope.cli.draft.study import draft_study

__all__ = ["draft_study"]
