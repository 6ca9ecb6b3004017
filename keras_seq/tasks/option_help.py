"""Reads the docstring under each field of an options class, for the command line and the docs."""

import ast
import inspect
from itertools import pairwise


def option_help(options: type) -> dict[str, str]:
    found = {}
    for base in reversed(options.__mro__[:-1]):  # so that a subclass has the last word
        (definition,) = ast.parse(inspect.getsource(base)).body
        for field, text in pairwise(getattr(definition, "body", ())):
            match field, text:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(words))):
                    found[name] = " ".join(words.split())
    return found
