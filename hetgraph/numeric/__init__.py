"""Arrays in, arrays out: path products, top-k, solvers and metrics."""
