"""Traces a C program's messages and allocations with LTTng, by a session daemon of its own and with no kernel part."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def obstacle() -> str | None:
    if not all(shutil.which(tool) for tool in ("lttng", "lttng-sessiond", "cc")):
        return "lttng-tools or a C compiler is not installed"
    if any(Path("/var/run/lttng").glob("lttng-ust-sock-*")):
        return "this machine runs a session daemon of its own, which the traced program would join too"
    return None


class Session:
    def __init__(self) -> None:
        # Root's daemon would be the machine's own, whatever LTTNG_HOME says.
        user: dict[str, Any] = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
        # A socket's path must be short.
        self.home = Path(subprocess.check_output(["mktemp", "-d", "/tmp/lttng-XXXXXX"], text=True, **user).strip())
        self.trace = self.home / "trace"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home), "LTTNG_HOME": str(self.home)}
        self.options: dict[str, Any] = {"env": self.environment, "cwd": self.home, **user}

    def lttng(self, command: str, check: bool = True) -> int:
        words = ["lttng", "--no-sessiond", *command.split()]
        return subprocess.run(words, stdout=subprocess.DEVNULL, check=check, timeout=60, **self.options).returncode

    def run_program(self) -> None:
        environment = self.environment | {
            "LD_PRELOAD": "liblttng-ust-libc-wrapper.so.1",
            "LTTNG_UST_REGISTER_TIMEOUT": "30000",
            "LTTNG_UST_ALLOW_BLOCKING": "1",
        }
        options: dict[str, Any] = {**self.options, "env": environment}
        subprocess.run([self.home / "speak"], check=True, timeout=300, **options)

    def start(self, channel_options: str, contexts: str) -> None:
        deadline = time.monotonic() + 30
        while self.lttng(f"--quiet create test --output {self.trace}", check=False):
            assert time.monotonic() < deadline, "the session daemon did not start"
            time.sleep(0.05)
        self.lttng(f"enable-channel --userspace {channel_options} channel")
        self.lttng(
            "enable-event --userspace --channel channel lttng_ust_tracef:*,lttng_ust_libc:*,lttng_ust_statedump:*"
        )
        self.lttng("add-context --userspace" + "".join(f" --type {name}" for name in contexts.split()))
        self.lttng("start")


@contextmanager
def session(source: str, channel_options: str, contexts: str) -> Iterator[Session]:
    """A session that has started. Its trace is deleted afterwards."""
    live = Session()
    build = ["cc", "-fno-builtin", "-x", "c", "-", "-o", "speak", "-pthread", "-llttng-ust"]
    subprocess.run(build, input=source, text=True, check=True, **live.options)
    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], start_new_session=True, **live.options)
    try:
        live.start(channel_options, contexts)
        yield live
    finally:
        os.killpg(daemon.pid, signal.SIGTERM)
        daemon.wait(60)
        shutil.rmtree(live.home)
