"""Text files as the software of each instrument exports them."""

READERS: list[type] = []
