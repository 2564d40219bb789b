"""How much input Sapwood takes. Each limit is far above what real tables need."""

from sapwood.base.errors import InputError

MOST_COLUMNS = 50_000
MOST_CELL_CHARACTERS = 1_000_000
MOST_LINE_CHARACTERS = 8_000_000
FREELY_UNPACKED_BYTES = 256 * 2**20
MOST_PACKING_RATIO = 200  # real logs shrink 10 to 50 times
MOST_WORKBOOK_BYTES = 2 * 2**30
MOST_JSON_BYTES = 2**30
MOST_JSON_DEPTH = 100
MOST_SPARSE_CELLS = 200_000_000


def check_width(columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"The table has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREELY_UNPACKED_BYTES, MOST_PACKING_RATIO * packed):
        raise InputError(
            f"{name} unpacks to over {FREELY_UNPACKED_BYTES >> 20} MB and over "
            f"{MOST_PACKING_RATIO} times its size, which is the limit. Unpack it first."
        )
