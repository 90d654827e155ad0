"""The trials of simulation.py. Each maps a simulated cohort to one row of biases and indicators."""
