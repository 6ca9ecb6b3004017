"""What `compare` and `tune` share: many runs of one task, and the record of them."""
