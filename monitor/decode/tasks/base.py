from monitor.decode.task import Combine

__all__ = ["Combine"]
