"""Changing one field of a certificate, at any depth."""

import copy

REMOVED = object()


def places(value, path=()):
    """The path and value of every field, at every depth."""
    children = enumerate(value) if isinstance(value, list) else ()
    for name, child in value.items() if isinstance(value, dict) else children:
        yield (*path, name), child
        yield from places(child, (*path, name))


def replaced(original, path, value):
    parent = forged = copy.deepcopy(original)
    for name in path[:-1]:
        parent = parent[name]
    if value is REMOVED:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return forged
