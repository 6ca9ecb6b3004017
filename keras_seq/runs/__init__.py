"""The run folder: its record, its model file and its migrations."""
