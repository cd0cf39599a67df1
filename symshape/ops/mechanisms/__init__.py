"""What PyTorch's operators share, so that most rules are a table row or ten lines."""
