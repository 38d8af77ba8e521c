"""Python imports this from PYTHONPATH as it starts. It installs the probe and then steps aside.

Every Python program of a check runs it, so it keeps to the syntax that all versions accept.
"""

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
this_module = sys.modules["sitecustomize"]
try:
    if sys.hexversion >= 0x03070000:
        __import__("callboard_probe")
finally:
    # The program gets the search path and the sitecustomize that it would have had without the probe.
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    del sys.modules["sitecustomize"]
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this_module)
