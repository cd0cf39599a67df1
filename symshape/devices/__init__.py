"""Devices, targets and the compilation configuration."""

from symshape.devices.card import Card, card_of, targeting
from symshape.devices.config import CompilationConfig
from symshape.devices.device import CPU, Device, device
from symshape.devices.target import UNKNOWN_DEVICE, Target, VirtualDevice

__all__ = [
    "CPU",
    "UNKNOWN_DEVICE",
    "Card",
    "CompilationConfig",
    "Device",
    "Target",
    "VirtualDevice",
    "card_of",
    "device",
    "targeting",
]
