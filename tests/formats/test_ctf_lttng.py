"""A real recording of a user-space program, by a session daemon of the test's own."""

import shutil
import subprocess
import sys

import pytest
from conftest import ROOT

sys.path.append(str(ROOT / "bench"))
from lttng_session import obstacle, session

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


@pytest.fixture(scope="module")
def recording():
    if not shutil.which("babeltrace2") or obstacle():
        pytest.skip(obstacle() or "babeltrace2 is not installed")
    with session(PROGRAM, "--subbuf-size 16k --num-subbuf 128", "vpid vtid procname ip") as live:
        for step in ("rotate", "destroy"):
            live.run_program()
            live.lttng(step)
        yield live.trace


def test_it_reads_as_babeltrace2_reads_it(kt, recording):
    theirs = subprocess.run(["babeltrace2", recording], capture_output=True, text=True, check=True)
    assert kt.lines(recording) == theirs.stdout.splitlines()


def test_its_threads_are_tasks(kt, recording):
    events = kt.events(recording, "-F", 'lttng_ust_tracef:event: msg ~ "second says*"')
    assert [one["fields"]["msg"] for one in events] == 2 * [f'second says "{number}"' for number in range(1500)]
    assert all(one["comm"] == "speak" and one["pid"] == one["context"]["vtid"] for one in events)
    assert len({one["pid"] for one in events}) == 2
