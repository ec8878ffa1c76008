"""Prints results as Markdown tables, a row as soon as it is known."""


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|" + "---|" * len(columns))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value >= 1 else f"{value * 1000:.{1 if value < 0.1 else 0}f} ms"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.{1 if size < 1e8 else 0}f} MB"


def ratio(value: float, base: float) -> str:
    return f"{value / base:.2f}x"


def change(value: int, base: int) -> str:
    return f"{value / base - 1:+.1%}"
