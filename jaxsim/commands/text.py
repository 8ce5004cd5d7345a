"""Wording for a terminal."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def plain(text: object) -> str:
    """With control characters spelled out, so that a name from a file cannot act on a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
