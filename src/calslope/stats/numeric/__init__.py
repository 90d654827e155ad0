"""Numerical routines with no statistics in them."""
