"""What runs on the workers: the superstep loop, the mail between supersteps, and the runners that plug into it."""
