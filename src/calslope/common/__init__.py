"""Definitions that every layer may use."""
