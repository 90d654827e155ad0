"""Prediction models: formulas, design matrices, fits and published equations."""
