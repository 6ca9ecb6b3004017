"""Translates a traced function into an ONNX model, checks it in ONNX Runtime, and writes it.

The file thus runs the code that training ran, and no task needs a second copy of it.
"""
