"""Names from a file, made safe to show."""


def printable(text: str) -> str:
    """One line, with anything that a terminal would act on written as an escape."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
