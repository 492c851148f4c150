import pytest

import calibrant as cb


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file, and read it."""

    def write_and_read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return cb.read(tmp_path / name, **options)

    return write_and_read
