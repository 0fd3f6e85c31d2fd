import pytest

from hoggfit.table import ReadOptions, read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it as a table."""

    def save_and_read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options))

    return save_and_read


@pytest.fixture
def column_of(read):
    """Read these cells as the column x of a CSV file."""

    def read_cells(*cells, **options):
        return read("x,id\n" + "".join(f'"{cell}",a\n' for cell in cells), **options).column("x")

    return read_cells
