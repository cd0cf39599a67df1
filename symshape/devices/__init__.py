"""Devices, targets and the compilation configuration."""

from symshape.devices.device import CPU, DEVICE_TYPES, Device, device

__all__ = ["CPU", "DEVICE_TYPES", "Device", "device"]
