"""Reports as JSON, Markdown and HTML."""

from stretto_optimization.reports.formats import report, summarize, write_report
from stretto_optimization.reports.redaction import Reportable

__all__ = ["Reportable", "report", "summarize", "write_report"]
