"""Maps of surfaces."""

from typing import Any

import numpy as np
lazy from scipy import ndimage

from varcoef import plotting
from varcoef._engine.arrays import Matrix
from varcoef.glm.report.style import Style
from varcoef.glm.report.view import View

SIZE = 92  # points in each direction: four to each bin of the rows' density
REACH = (0.6, 0.015, 0.08)  # over the root of the rows, and its bounds, as shares of an axis


def draw_surface(
    axes: tuple[Any, Any],
    view: View,
    n_rows: int,
    words: tuple[str, ...],
    ratio: bool,
    is_baseline: bool,
    style: Style,
) -> None:
    """``words`` are for the two modifiers, the title and the colours. The second axes, if there
    are any, get the errors."""
    smooth, (ax, error_ax), (across, up, title, quantity) = view.smooth, axes, words
    points, kinds = smooth.grid(SIZE), style.kinds(2)
    value, se, *ends = view.at(points, style.alpha).reshape(-1, SIZE, SIZE)
    x, y = smooth.axes[0].labels(points[0][::SIZE]), smooth.axes[1].labels(points[1][:SIZE])
    outside, shown = _distance_from_rows(smooth.density, n_rows), np.exp if ratio else np.asarray
    neutral = view.mean if is_baseline else 0.0
    center = None if is_baseline else 1.0 if ratio else 0.0
    plotting.draw_map(ax, x, y, shown(value), outside, quantity, center, ratio)
    if kinds and np.isfinite(se).all():
        lower, upper = ends[2:] if kinds[0] == "band" else ends[:2]
        text = "may equal its mean" if is_baseline else "may have no effect"
        doubt = np.minimum(upper - neutral, neutral - lower)
        plotting.hatch(ax, x, y, doubt, outside, f"{text} ({100 * (1 - style.alpha):g}% level)")
    plotting.label(ax, across, up, title)
    if error_ax is not None and np.isfinite(se).all():
        plotting.draw_map(
            error_ax, x, y, se, outside, "of the logarithm" * ratio, None, False, "Greys"
        )
        plotting.label(error_ax, across, up, "Standard error")


def _distance_from_rows(density: Matrix, n_rows: int) -> Matrix:
    """Return a smooth field that is negative where rows vouch for the surface."""
    width = SIZE // len(density)
    empty = np.kron(density == 0, np.ones((width, width), bool))
    distance = ndimage.distance_transform_edt(empty) - ndimage.distance_transform_edt(~empty).clip(
        0, width
    )
    reach = np.clip(REACH[0] / n_rows**0.5, *REACH[1:]) * SIZE
    return ndimage.gaussian_filter(distance - reach, width / 2) if empty.any() else distance * 0 - 1
