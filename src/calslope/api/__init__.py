"""The Python interface. `calslope` exports its names."""
