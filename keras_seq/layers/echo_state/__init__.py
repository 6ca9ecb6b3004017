"""Reservoirs under a ridge readout, as one model."""
