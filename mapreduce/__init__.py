"""MapReduce jobs."""
