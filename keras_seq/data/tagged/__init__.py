"""Sentences with a tag for each token: their files, and the schemes that mark spans."""
