"""The sandbox provider for Inspect AI. Installing the package registers it as `cofferdam`."""

from ._config import CofferdamConfig
from ._provider import CofferdamSandboxEnvironment

__all__ = ["CofferdamConfig", "CofferdamSandboxEnvironment"]
