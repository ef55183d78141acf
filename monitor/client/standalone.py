"""Stands in for the package `monitor` where the client is installed by itself. Its wheel has this as `monitor.py`.

Python prefers a package to a module beside it, so this file goes unused while the daemon is installed too.
"""

from pathlib import Path
from pkgutil import extend_path

# A daemon that is later on `sys.path`, as an editable one is, comes first, so that this file does not hide it.
__path__ = [*extend_path([], __name__), str(Path(__file__).with_name("model_monitor_client"))]

from monitor.client.calls import Client

__all__ = ["Client"]
