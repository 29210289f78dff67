"""A user's own derived input."""


def warming(table):
    return table["temperature"].diff()
