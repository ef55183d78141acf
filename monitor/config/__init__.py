"""The YAML config: its keys, their types and their defaults."""

from monitor.config.schema import Config, ModelConfig

__all__ = ["Config", "ModelConfig"]
