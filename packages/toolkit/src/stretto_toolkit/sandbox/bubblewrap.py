"""Full CPython in Linux namespaces."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from stretto_protocols import call_function
from stretto_toolkit.sandbox.base import SandboxResult, SandboxUnavailableError
from stretto_toolkit.sandbox.packages import package_files, require_installed
from stretto_toolkit.sandbox.process import SCRATCH_BYTES, ProcessSandbox, runner_arguments

_ISOLATION = (
    "--unshare-all --unshare-user --disable-userns --uid 65534 --gid 65534 --cap-drop ALL "
    "--die-with-parent --as-pid-1 --new-session --hostname sandbox"
)
_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache")
_MAX_PROCESSES = 32


class BubblewrapSandbox(ProcessSandbox):
    """Each call sees this Python, the system's libraries and `packages`, all read-only, and an empty /tmp."""

    is_pure = True

    def __init__(self, packages: Iterable[str] = (), *, executable: str = "bwrap", **limits: Any) -> None:
        super().__init__(packages, **limits)
        require_installed(self.packages)
        found = shutil.which(executable)
        if found is None:
            raise SandboxUnavailableError(
                f"'{executable}' was not found. Install bubblewrap 0.8+ (Linux only), or use Sandbox()."
            )
        self.executable = found
        self.environment += " It has no network."

    @cached_property
    def _command(self) -> list[str]:
        python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
        own = Path(python).parent.parent / sys.platlibdir
        standard = own / Path(sysconfig.get_path("stdlib")).name
        command = [self.executable, *_ISOLATION.split(), "--dev", "/dev", "--remount-ro", "/dev"]
        command += ["--size", str(SCRATCH_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"]
        for path in dict.fromkeys([*_LIBRARIES, str(own), python]):
            command += ["--ro-bind-try", path, path]
        # The interpreter's other packages lie among its libraries, and are hidden.
        for hidden in (standard / "site-packages", Path("/usr/lib/python3/dist-packages")):
            if hidden.is_dir():
                command += ["--tmpfs", str(hidden), "--remount-ro", str(hidden)]
        for file in package_files(self.packages):
            command += ["--ro-bind", str(file), f"/packages/{file.name}"]
        # Without /proc the loader cannot work out a library path that is relative to the interpreter.
        command += ["--setenv", "LD_LIBRARY_PATH", str(own), "--remount-ro", "/"]
        return [*command, python, "-S", *runner_arguments()]

    async def _launch(self, request: dict[str, Any]) -> SandboxResult:
        request["path"] = ["/packages"]
        request["limits"]["RLIMIT_NPROC"] = _MAX_PROCESSES
        return (await self._converse(await call_function(lambda: self._command), request))[0]
