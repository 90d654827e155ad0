"""Standard errors, intervals, tests, resampling and pooling."""
