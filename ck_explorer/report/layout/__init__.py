"""A tile layout in words and in pictures."""

from ck_explorer.report.layout.summary import (
    MetricRow,
    layout_answer,
    layout_html,
    metric_rows,
    pictures_html,
)

__all__ = ["MetricRow", "layout_answer", "layout_html", "metric_rows", "pictures_html"]
