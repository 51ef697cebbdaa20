"""Runs a hook once the program has imported a module, without importing it for the program."""

from __future__ import annotations

import sys
from types import ModuleType

TYPE_CHECKING = False  # importing `typing` would slow down the start of every Python process
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec


def after_import(name: str, hook: Callable[[ModuleType], None]) -> None:
    if name in sys.modules:
        _run(hook, sys.modules[name])
    else:
        sys.meta_path.insert(0, _Watcher(name, hook))


def _run(hook: Callable[[ModuleType], None], module: ModuleType) -> None:
    try:
        hook(module)
    except Exception as error:
        print(f"kprof: warning: cannot hook {module.__name__}: {error!r}", file=sys.stderr)


class _Watcher:
    """A finder that lets the others find its module, and follows their loader with the hook."""

    def __init__(self, name: str, hook: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._hook = hook
        self._is_searching = False
        self._has_run = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._is_searching or self._has_run:
            return None
        from importlib.util import find_spec

        self._is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None or not hasattr(spec.loader, "__dict__"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and not self._has_run:
                self._has_run = True
                _run(self._hook, module)

        spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec
