"""Makes Python import the commit that bgsup is checking, where an editable install names another checkout."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec

CHECKED, *USERS = [os.path.realpath(path) for path in os.environ.get("BGSUP_REDIRECT", ".").split("\n")]


def is_under(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def is_ignored(path: str) -> bool:
    import subprocess

    return subprocess.call(["git", "-C", USERS[0], "check-ignore", "--quiet", path], stderr=subprocess.DEVNULL) == 0


def redirected(path: str) -> str:
    real = os.path.realpath(path)
    is_installed = any(is_under(real, os.path.realpath(prefix)) for prefix in (sys.prefix, sys.base_prefix))
    if is_installed or "-packages" in real:
        return path

    # A `setup` in a task's worktree may have pointed the install there.
    worktrees = os.path.dirname(CHECKED)
    if is_under(real, worktrees):
        return os.path.join(CHECKED, *os.path.relpath(real, worktrees).split(os.sep)[1:])
    for checkout in USERS:
        like = CHECKED + real[len(checkout) :]
        if is_under(real, checkout) and not is_under(real, os.path.dirname(worktrees)):
            return like if os.path.exists(like) or not is_ignored(real) else path
    return path


class GeneratedModules:
    """Finds what an install has written among the user's sources, such as a `_version.py`."""

    @staticmethod
    def find_spec(name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        folders = [USERS[0] + folder[len(CHECKED) :] for folder in path or [] if is_under(folder, CHECKED)]
        spec = PathFinder.find_spec(name, folders) if folders else None
        origin = spec.origin if spec else None
        return spec if origin and origin.endswith(".py") and is_ignored(origin) else None


def redirect_imports() -> None:
    sys.path[:] = [redirected(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools
            module.MAPPING.update({package: redirected(path) for package, path in module.MAPPING.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(redirected, paths)
        elif name == "editables.redirector":  # hatchling and pdm
            places = module.RedirectingFinder._redirections
            places.update({package: redirected(path) for package, path in places.items()})
    sys.meta_path.append(GeneratedModules)  # type: ignore[arg-type]


def run_the_module_that_this_hides() -> None:
    others = [path for path in sys.path if os.path.realpath(path) != os.path.dirname(os.path.realpath(__file__))]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if USERS:
    redirect_imports()
run_the_module_that_this_hides()
