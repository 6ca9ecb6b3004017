"""Plain text, labelled texts and pairs of sentences."""
