"""Pages about runs: the comparison of the engines, the live dashboard and the saved report."""

from pregel.reports.agreement import DisagreementError
from pregel.reports.comparison import Comparison, compare
from pregel.reports.watching import watch

__all__ = ["Comparison", "DisagreementError", "compare", "watch"]
