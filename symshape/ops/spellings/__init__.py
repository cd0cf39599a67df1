"""PyTorch's Python API, as calls to the operators that it would make."""
