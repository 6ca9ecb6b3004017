"""SavedModel and LiteRT exports, and the check of each against the model."""
