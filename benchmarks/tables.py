"""Results as the docs show them."""


def markdown(table, digits=2):
    """Format a frame, index included, as a Markdown table."""
    cells = table.map(lambda v: f"{v:.{digits}f}" if isinstance(v, float) else str(v))
    rows = [[table.index.name or "", *map(str, table.columns)], ["---"] * (1 + table.shape[1])]
    rows += [[str(name), *values] for name, values in zip(table.index, cells.values, strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows).replace(" nan ", " - ") + "\n"
