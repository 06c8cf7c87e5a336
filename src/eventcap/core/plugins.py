"""Parts defined in a user's own file, named `path/to/file.py:Name` or `package.module:Name`."""

import importlib
import sys
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError, UsageError


def is_plugin(name: str) -> bool:
    return name.rpartition(":")[2].isidentifier() and ":" in name


def import_plugin(source: str | Path) -> None:
    """Run a file or module that the user has named. A file is imported as Python would from its folder."""
    path = Path(source)
    if path.suffix == ".py":
        if not path.is_file():
            raise EventcapError(f"{path}: no such file.")
        sys.path.append(str(path.resolve().parent))
    name = _module_name(str(source))
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise UsageError(f"Cannot import the plug-in {source}: {error}.") from error
    if path.suffix == ".py" and not path.samefile(module.__file__ or "."):
        raise EventcapError(f"{path}: Python has another module named '{name}'. Rename the file.")


def find_plugin(name: str) -> Any:
    """For a name that the user has typed."""
    import_plugin(name.rpartition(":")[0])
    return stored_plugin(name)


def stored_plugin(name: str) -> Any:
    """For a name in a stored record. It imports nothing, so opening someone's run never runs their code."""
    source, _, attribute = stored_name(name).rpartition(":")
    module = sys.modules.get("__main__" if source == _script_name() else source)
    if module is None:
        raise EventcapError(f"This needs {attribute} from the plug-in '{source}'. Name its file with --plugin.")
    if not hasattr(module, attribute):
        raise UsageError(f"The plug-in '{source}' has no {attribute}.")
    return getattr(module, attribute)


def stored_name(plugin: str | type) -> str:
    """`module:Name`, with no path, so that a run can move to another machine."""
    if isinstance(plugin, type):
        module = _script_name() if plugin.__module__ == "__main__" else plugin.__module__
        return f"{module}:{plugin.__name__}"
    source, _, attribute = plugin.rpartition(":")
    return f"{_module_name(source)}:{attribute}"


def _module_name(source: str) -> str:
    return Path(source).stem if source.endswith(".py") else source


def _script_name() -> str:
    return Path(getattr(sys.modules["__main__"], "__file__", "__main__")).stem
