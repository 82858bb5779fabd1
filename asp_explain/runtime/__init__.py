"""What every call runs on: its budget, its choice of method, processes, kernels and files."""
