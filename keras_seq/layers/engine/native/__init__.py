"""The time loops as machine code, generated from a traced step. docs/internals.md has the route."""
