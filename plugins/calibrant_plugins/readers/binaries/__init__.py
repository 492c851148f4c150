"""Binary files of instruments and of R."""

READERS: list[type] = []
