"""Internal validation: the stages `resample` and `correct`."""
