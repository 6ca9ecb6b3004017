"""The preprocessing of text that an ONNX graph cannot hold, as source that an export copies.

These modules import only NumPy, the standard library and, by relative imports, each other.
`export.preprocessing` copies them, and writes their tables beside them.
"""
