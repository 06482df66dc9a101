"""The x-ray paper's 25 overlapping tiles."""


def corners(size: int) -> list[tuple[int, int]]:
    """Top left of each tile of side size / 4: the 4 x 4 grid, then the 3 x 3 on its corners."""
    return [
        (row * size // 8, column * size // 8)
        for eighths in ((0, 2, 4, 6), (1, 3, 5))
        for row in eighths
        for column in eighths
    ]
