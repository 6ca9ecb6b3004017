"""The time loops that XLA compiles, one block of timesteps at a time."""
