"""What can be checked of a GPU's code path without a GPU."""


def host_waits(function, *arguments):
    """How many ops of an XLA function would make a GPU wait for the host inside a loop.

    XLA copies to the host the condition of each loop whose trip count it does not know, and the
    choice of each branch.
    """
    program = function.experimental_get_compiler_ir(*arguments)(stage="optimized_hlo")
    called, entry = program.split("\nENTRY ")
    loops = [line for line in (called + entry).splitlines() if " while(" in line]
    assert loops
    return sum("known_trip_count" not in loop for loop in loops) + called.count(" conditional(")
