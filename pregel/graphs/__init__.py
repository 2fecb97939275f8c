"""A graph as the workers hold it: numbered vertices in contiguous ranges, and edges in sorted columns."""
