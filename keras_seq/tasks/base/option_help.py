"""Reads the docstring under each field of an options class, for the command line and the docs."""

import ast
import inspect
import textwrap
from functools import cache
from itertools import pairwise


def option_help(options: type) -> dict[str, str]:
    found: dict[str, str] = {}
    for base in reversed(options.__mro__[:-1]):  # so that a subclass has the last word
        found |= _own_help(base)
    return found


@cache  # the tasks share their base classes, and finding a class's source parses its whole file
def _own_help(options: type) -> dict[str, str]:
    found = {}
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(options))).body
    except (OSError, TypeError):  # a class from a notebook or a prompt has no source
        return {}
    for field, text in pairwise(getattr(definition, "body", ())):
        match field, text:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(words))):
                found[name] = " ".join(words.split())
    return found
