"""What `handwriting` and `speech` share: all that lies between a sequence's frames and its label.

It is no task. A task brings its records, their frames and how training disturbs them.
"""
