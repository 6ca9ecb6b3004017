"""The base of `handwriting` and `speech`, which both read a sequence as a symbol or as a text.

A task on this base adds its records (inks or clips), their features and their augmentation.
"""
