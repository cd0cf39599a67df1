"""An executable model of PyTorch's tensor metadata that needs no PyTorch."""
