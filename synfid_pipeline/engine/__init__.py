"""Rule language -> expression graph -> compiled kernels -> trigger table."""
