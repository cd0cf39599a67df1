"""A mock execution-trace profiler, and tools for real PyTorch traces."""
