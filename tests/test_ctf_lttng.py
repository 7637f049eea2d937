"""A real recording of a user-space program, by a session daemon of the test's own."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

PROGRAM = r"""
#include <lttng/tracef.h>
#include <pthread.h>
#include <stdlib.h>

static void *speak(void *name)
{
    for (int i = 0; i < 1500; i++) {
        tracef("%s says \"%d\"", (char *)name, i);
        free(malloc((size_t)i + 1));
    }
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, speak, "second");
    speak("first");
    return pthread_join(thread, NULL);
}
"""


def as_a_user():
    """Root's daemon would be the machine's own, whatever LTTNG_HOME says."""
    return {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}


@pytest.fixture(scope="module")
def recording():
    if not all(shutil.which(tool) for tool in ("lttng", "lttng-sessiond", "babeltrace2", "cc")):
        pytest.skip("lttng-tools, babeltrace2 or a C compiler is not installed")
    if any(Path("/var/run/lttng").glob("lttng-ust-sock-*")):
        pytest.skip("this machine runs a session daemon of its own, which the traced program would join too")
    # A socket's path must be short.
    home = Path(subprocess.check_output(["mktemp", "-d", "/tmp/lttng-XXXXXX"], text=True, **as_a_user()).strip())
    options = {"env": {"PATH": os.environ["PATH"], "HOME": home, "LTTNG_HOME": home}, "cwd": home, **as_a_user()}
    build = ["cc", "-fno-builtin", "-x", "c", "-", "-o", "speak", "-pthread", "-llttng-ust"]
    subprocess.run(build, input=PROGRAM, text=True, check=True, **options)

    def lttng(command, check=True):
        words = ["lttng", "--no-sessiond", *command.split()]
        return subprocess.run(words, stdout=subprocess.DEVNULL, check=check, timeout=60, **options).returncode

    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"], start_new_session=True, **options)
    try:
        deadline = time.monotonic() + 30
        while lttng(f"--quiet create test --output {home}/trace", check=False):
            assert time.monotonic() < deadline, "the session daemon did not start"
            time.sleep(0.05)
        lttng("enable-channel --userspace --subbuf-size 16k --num-subbuf 128 channel")
        lttng("enable-event --userspace --channel channel lttng_ust_tracef:*,lttng_ust_libc:*,lttng_ust_statedump:*")
        lttng("add-context --userspace --type vpid --type vtid --type procname --type ip")
        lttng("start")
        options["env"] |= {"LTTNG_UST_REGISTER_TIMEOUT": "30000"}
        for step in ("rotate", "destroy"):
            preload = {"env": options["env"] | {"LD_PRELOAD": "liblttng-ust-libc-wrapper.so.1"}}
            subprocess.run([home / "speak"], check=True, timeout=60, **options | preload)
            lttng(step)
        yield home / "trace"
    finally:
        os.killpg(daemon.pid, signal.SIGTERM)
        daemon.wait(60)
        shutil.rmtree(home)


def test_it_reads_as_babeltrace2_reads_it(kt, recording):
    theirs = subprocess.run(["babeltrace2", recording], capture_output=True, text=True, check=True)
    assert kt.lines(recording) == theirs.stdout.splitlines()


def test_its_threads_are_tasks(kt, recording):
    events = kt.events(recording, "-F", 'lttng_ust_tracef:event: msg ~ "second says*"')
    assert [one["fields"]["msg"] for one in events] == 2 * [f'second says "{number}"' for number in range(1500)]
    assert all(one["comm"] == "speak" and one["pid"] == one["context"]["vtid"] for one in events)
    assert len({one["pid"] for one in events}) == 2
