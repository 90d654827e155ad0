"""Adjustments for censoring before the horizon."""
