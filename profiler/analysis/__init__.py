"""What can be worked out from traces and programs."""
