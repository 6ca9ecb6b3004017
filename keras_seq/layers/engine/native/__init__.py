"""Compiles a traced step into time loops of machine code. docs/internals.md explains how."""
