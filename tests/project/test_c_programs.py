"""Runs the tests in tests/c, the example, and checks on the library as built."""

import re
import subprocess

import pytest
from conftest import BUILD
from datfile import Event, Loss, Trace
from events import TICK, workload


def cases_of(program):
    return subprocess.run([BUILD / "tests/c" / program], capture_output=True, text=True, check=True).stdout.split()


def run(kt, program, *arguments):
    result = subprocess.run(
        [BUILD / program, *arguments], capture_output=True, text=True, env=kt.environment, timeout=300, check=False
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def workloads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workloads")
    whole = workload(10, 20000).write(folder / "a")
    (folder / "cut").write_bytes(whole.read_bytes()[:-5000])
    return [whole, workload(11, 9000, version=7, compression="zstd").write(folder / "b"), folder / "cut"]


@pytest.mark.threaded
@pytest.mark.parametrize("case", cases_of("test-api"))
def test_api(kt, sample, workloads, case):
    run(kt, "tests/c/test-api", case, sample, *workloads)


@pytest.mark.threaded
@pytest.mark.parametrize("case", cases_of("test-results"))
def test_results(kt, sample, case):
    run(kt, "tests/c/test-results", case, sample, kt.folder / "output")


@pytest.mark.parametrize(
    ("program", "case"), [(one, case) for one in ("test-base", "test-engine", "test-marker") for case in cases_of(one)]
)
def test_internals(kt, program, case):
    run(kt, f"tests/c/{program}", case, kt.folder / "scratch")


@pytest.mark.parametrize("case", ["sample", "losses"])
def test_kernelshark_plugin(kt, sample, case):
    plugin, trace = BUILD / "plugins/kernelshark/input-kestrace.so", kt.folder / "trace"
    if not plugin.exists():
        pytest.skip("libkshark is not installed, so the plugin was not built")
    trace.symlink_to(sample if case == "sample" else kt.save(Trace({0: [Loss(12), Event(9, TICK, (5,))]})))
    run(kt, "tests/c/test-kernelshark", case, plugin, trace)


def test_the_example(kt, sample):
    blocked = kt.events(sample, "-F", "sched_switch: prev_state == 2")
    idle = sum(event["fields"]["next_pid"] == 0 for event in blocked)
    assert f"{len(blocked)} times a task blocked, and {idle} times" in run(kt, "count_switches", sample)


def test_the_example_of_an_analysis(kt, sample):
    verdicts = [finding["verdict"]["text"] for finding in kt.ask("triage", sample)["findings"]]
    assert run(kt, "triage", sample).splitlines() == verdicts != []


def test_the_library_exports_its_headers_and_no_more(root):
    headers = "".join(path.read_text() for path in (root / "include/kestrace").iterdir())
    listing = subprocess.run(["nm", "-D", BUILD / "libkestrace.so"], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r" T (kt_\w+)", listing)) == set(re.findall(r"KT_API[^(;\n]*?(kt_\w+)\(", headers))
    assert not re.findall(r" U (exit|abort|printf|puts|perror|stderr|stdout)\b", listing)
    # Only the child that is to become a recorded command ends itself.
    sources = [path for path in (root / "src").rglob("*.[ch]") if root / "src/cli" not in path.parents]
    assert [path.name for path in sources if re.search(r"\b_[eE]xit\(", path.read_text())] == ["recorded_program.c"]


def test_every_public_call_is_in_the_manual_and_in_a_test(root):
    def calls(folder, glob, pattern=r"\bkt_\w+"):
        return {name for path in (root / folder).glob(glob) for name in re.findall(pattern, path.read_text())}

    public = calls("include/kestrace", "*.h", r"KT_API[^(;\n]*?(kt_\w+)\(")
    assert "kt_trace_open" in public
    assert public - calls("docs", "*.md") == set()
    assert public - calls("tests/c", "*.[ch]") == set()
