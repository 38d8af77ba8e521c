"""Installs the probe whatever PYTHONPATH is. Callboard's own virtual environments run this as they start."""

import os
import sys

if sys.hexversion >= 0x03070000:
    sys.path.insert(0, os.path.join(os.path.dirname(__file__), "path"))
    try:
        __import__("callboard_probe")
    finally:
        del sys.path[0]
