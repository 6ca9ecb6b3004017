"""`compare` and `tune`: many runs of one task, ranked on the validation data."""
