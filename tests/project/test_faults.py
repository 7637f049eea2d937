"""Failing allocations, a full disk, and files that shrink while they are read.

A few calls of each run are made to fail. With KESTRACE_FAULTS=all, one from every place in the code is.
"""

import json
import re
import shutil

import pytest
import specimens
from conftest import Tool
from faults import Bench, build_shim, choose_calls
from journalfile import fake_tracefs
from specimens import FORMS

FILTER = 'sched_switch: prev_comm =~ "task[0-3]" && (prev_state == "S" || next_comm ~ "t*") && COMM != "x"'
QUERY = "SELECT s.comm, count(*), percentile(s.duration_ns, 50) FROM slices s JOIN delays d USING (pid) GROUP BY 1"
TO_RESULT = ["-o", "result", "--force"]
WRITERS = [
    *(
        (form, "convert", *TO_RESULT, "--format", target)
        for form in ("dat6", "text", "ctf")
        for target in ("ctf", "ctf2", "perfetto", "chrome")
    ),
    ("dat6", "convert", *TO_RESULT, "--format", "dat"),
    ("perfetto", "convert", *TO_RESULT, "--format", "perfetto", "--from", "250ns", "--to", "750ns"),
    ("stm", "convert", *TO_RESULT, "--format", "dat", "--file-version", "6"),
    ("zstd", "convert", *TO_RESULT, "--format", "dat", "--split", "300us"),
    ("dat6", "convert", *TO_RESULT, "--format", "ctf", "--lttng-names"),
    ("dat6", "funcs", "--svg", "new.svg"),
    ("dat6", "gen-parser", *TO_RESULT),
    ("ctf", "gen-parser", *TO_RESULT, "--api", "babeltrace"),
]
READERS = [(form, "report", "--style", "json") for form in FORMS]
QUESTIONS = [
    *((form, "report", "--style", style) for form in ("dat6", "graph") for style in ("trace-cmd", "kernel", "csv")),
    *((form, "report", "--style", "babeltrace") for form in ("dat6", "ctf")),
    *((form, *command) for form in ("dat6", "text", "ctf") for command in (["info"], ["formats"], ["top"])),
    ("dat6", "report", "-F", FILTER, "--context", "1"),
    ("dat6", "report", "--grep", "task[12]", "--tail", "5", "--pid", "10-12", "--cpu", "0,1", "--comm", "t*"),
    ("perf", "report"),
    ("dat6", "info", "--json"),
    ("dat6", "index"),
    ("dat6", "pages"),
    ("dat6", "latency", "--json"),
    ("text", "latency"),
    ("dat6", "top", "--comm", "task[12]", "-e", "sched_*"),
    ("dat6", "explain"),
    ("dat6", "explain", "--json"),
    ("dat6", "triage"),
    ("dat6", "waits", "--folded"),
    ("dat6", "spans", "--syscalls"),
    ("dat6", "irq", "--histogram"),
    ("dat6", "syscalls", "--arch", "x86_64", "--csv"),
    ("dat6", "funcs"),
    ("dat6", "funcs", "--stacks", "--folded"),
    ("dat6", "hist", "-e", "sched_switch", "--by", "prev_comm,prev_state.label", "--value", "next_prio"),
    ("dat6", "hist", "--start", "sched_waking", "--end", "sched_switch", "--key", "pid=next_pid"),
    ("dat6", "sql", QUERY),
    ("ctf", "sql", "--json", "SELECT * FROM work WHERE cpu = 1 ORDER BY n"),
    ("dat6", "diff", "../../zstd"),
]
TRIED = set()


def name_of(job):
    return " ".join(job)[:60]


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    return specimens.write_all(Tool(folder), folder / "traces")


@pytest.fixture(scope="module")
def large_forms(tmp_path_factory):
    """With several reads for each CPU, and a graph that is long enough for the cache to keep its survey."""
    folder = tmp_path_factory.mktemp("large")
    return specimens.write_all(Tool(folder), folder / "traces", 4000)


@pytest.fixture(scope="module")
def bench(forms):
    folder = forms["dat6"][0].parent / "bench"
    folder.mkdir()
    return Bench(folder, build_shim(folder))


@pytest.fixture(autouse=True)
def fresh_bench(bench):
    bench.cached, bench.environment = {}, {}


def arguments_of(forms, job, threads=1):
    return [*job[1:], *forms[job[0]], "-j", str(threads)]


def without_uuids(files):
    """Each CTF trace that is written has one of its own, which its metadata and its packets repeat."""
    for name, data in files.items():
        found = name.endswith("metadata") and re.search(rb'uuid = "([-\w]+)"|"uuid": *(\[[^]]+])', data)
        if found:
            raw = bytes.fromhex(found[1].decode().replace("-", "")) if found[1] else bytes(json.loads(found[2]))
            files = {key: one and one.replace(raw, b"").replace(found[0], b"") for key, one in files.items()}
    return files


def has_the_same_files(outcome, clean):
    return without_uuids(outcome.files) == without_uuids(clean.files)


def is_the_same(outcome, clean):
    return (outcome.status, outcome.out) == (0, clean.out) and has_the_same_files(outcome, clean)


def check_exact_or_refused(outcome, clean, cause):
    if outcome.status == 0:
        assert is_the_same(outcome, clean), str(outcome)
        assert set(clean.err.splitlines()) <= set(outcome.err.splitlines()) or re.search(cause, outcome.err), str(
            outcome
        )
        return
    assert outcome.status == 1 and re.search(f"kestrace: .*({cause})", outcome.err), str(outcome)
    assert outcome.files == {"out/result": b"old"} or has_the_same_files(outcome, clean), str(outcome)


def run_out_of_memory(bench, arguments, count):
    """Gives what a sound run leaves in the cache."""
    clean = bench.run(arguments, "memory")
    assert clean.status == 0, str(clean)
    cache = bench.read_cache()
    for at in choose_calls(clean.log, count, TRIED):
        outcome = bench.run(arguments, "memory", at=at, lasts=at % 4 == 0)
        # These libraries crash or exit when they are refused.
        if not re.search("libjson-c|libopencsd|libarchive", outcome.log):
            check_exact_or_refused(outcome, clean, "out of memory|Cannot allocate memory")
    return cache


@pytest.mark.parametrize("job", READERS + QUESTIONS + WRITERS, ids=name_of)
def test_a_failing_allocation_changes_nothing_or_is_an_error(bench, forms, job):
    bench.cached = run_out_of_memory(bench, arguments_of(forms, job), 3)
    run_out_of_memory(bench, arguments_of(forms, job, threads=3), 1)


def test_refused_threads_change_nothing(bench, large_forms):
    arguments = arguments_of(large_forms, ("text", "report"), threads=4)
    clean, outcome = bench.run(arguments), bench.run(arguments, "threads", at=1, lasts=True)
    assert outcome.log and is_the_same(outcome, clean)


@pytest.mark.parametrize("fault", ["memory", "disk"])
def test_the_viewer_needs_no_cache_and_gives_no_wrong_answer(bench, forms, fault):
    window = "from=1000000000&to=1002000000"
    requests = [
        f"tracks?{window}&cell=1024&ids=cpu:0:0,irq:0:1",
        "overview",
        "catalogue",
        "delays?pid=10",
        "events?at=1000300000&count=9&e=sched_switch",
        f"wakeups?{window}",
        f"range?{window}",
        f"cut?{window}&format=dat",
    ]
    arguments = arguments_of(forms, ("dat6",))
    place = bench.folder / "cache" if fault == "disk" else ""
    clean = bench.view(arguments, requests, fault, place)
    assert clean.status == 0 and all(clean.out), str(clean)
    for at in choose_calls(clean.log, 4, TRIED):
        outcome = bench.view(arguments, requests, fault, place, at)
        if fault == "disk":
            assert (outcome.status, outcome.out) == (0, clean.out), str(outcome)
        elif outcome.status == 0:
            assert all(ours in (right, None) for ours, right in zip(outcome.out, clean.out, strict=True)), str(outcome)
        else:
            assert outcome.status == 1 and "kestrace: " in outcome.err, str(outcome)
        assert outcome.files == clean.files, str(outcome)


def fill_the_disk(bench, arguments, place, count):
    """Gives the clean outcome, and those when some write to that place, or all from that one on, find no space."""
    clean = bench.run(arguments, "disk", place)
    assert clean.status == 0, str(clean)
    calls = choose_calls(clean.log, count, set())
    return clean, [bench.run(arguments, "disk", place, at, lasts) for at in calls for lasts in (False, True)]


@pytest.mark.parametrize("job", WRITERS, ids=name_of)
def test_a_writer_on_a_full_disk_leaves_the_old_result_and_nothing_else(bench, forms, job):
    arguments = [*arguments_of(forms, job), "--no-cache"]
    clean, outcomes = fill_the_disk(bench, arguments, "", 2)
    assert any(outcome.status for outcome in outcomes)
    for outcome in outcomes:
        check_exact_or_refused(outcome, clean, "No space left")
    largest = max(len(data or b"") for data in clean.files.values())
    outcome = bench.run(arguments, file_size=largest - 1)
    assert (outcome.status, outcome.files) == (1, {"out/result": b"old"}), str(outcome)
    assert "File too large" in outcome.err


@pytest.mark.parametrize(
    "job", [("dat6", "report"), ("graph", "funcs"), ("dat6", "explain"), ("ctf", "top")], ids=name_of
)
def test_a_full_cache_never_fails_a_read(bench, large_forms, job):
    arguments = [*arguments_of(large_forms, job), "--from", "0.00001"]
    clean, outcomes = fill_the_disk(bench, arguments, bench.folder / "cache", 3)
    assert outcomes
    for outcome in outcomes:
        assert is_the_same(outcome, clean), str(outcome)


def test_a_limit_on_file_sizes_does_not_fail_a_report(bench, forms):
    arguments = arguments_of(forms, READERS[0])
    assert is_the_same(bench.run(arguments, file_size=100), bench.run(arguments))


@pytest.mark.parametrize("form", ["gzip", "tracefs", "systrace", "unsorted", "stm", "coresight", "log"])
def test_full_scratch_space_is_an_error_or_is_done_without(bench, large_forms, form):
    clean, outcomes = fill_the_disk(
        bench, arguments_of(large_forms, (form, "report", "--tail", "9")), bench.folder / "tmp", 2
    )
    for outcome in outcomes:
        check_exact_or_refused(outcome, clean, "No space left")


@pytest.mark.parametrize("job", [READERS[0], *QUESTIONS], ids=name_of)
def test_a_full_standard_output_is_an_error(bench, forms, job):
    with open("/dev/full", "wb") as full:
        outcome = bench.run(arguments_of(forms, job), stdout=full)
    assert outcome.status == 1 and "No space left" in outcome.err


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["report", "--help"]], ids=name_of)
def test_even_the_help_notices_a_full_disk(bench, arguments):
    with open("/dev/full", "wb") as full:
        assert bench.run(arguments, stdout=full).status == 1


@pytest.mark.parametrize("fault", ["memory", "disk"])
def test_the_recorder_keeps_only_what_can_be_read(kt, bench, fault):
    tracefs, result = fake_tracefs(kt.folder / "tracefs", specimens.kernel_trace()), bench.folder / "out/new.dat"
    bench.environment = {"KESTRACE_TRACEFS": str(tracefs), "KESTRACE_RUN": str(kt.folder / "run")}
    arguments, place = ["extract", "-o", result], "" if fault == "memory" else result.parent
    clean = bench.run(arguments, fault, place)
    assert clean.status == 0, str(clean)
    whole = events_in(kt.run("report", "--style", "json", result).stdout)
    for at in choose_calls(clean.log, 8, set()):
        outcome = bench.run(arguments, fault, place, at)
        refused = outcome.status == 1 and re.search("memory|space|start a thread", outcome.err)
        assert outcome.status == 0 or refused, str(outcome)
        assert set(outcome.files) <= {"out/result", "out/new.dat"}, str(outcome)
        if outcome.status == 0 or result.exists():
            kept = events_in(kt.run("report", "--style", "json", result, status=(0, 3)).stdout)
            assert kept == whole if outcome.status == 0 else kept <= whole, str(outcome)


def events_in(report):
    """Only times and CPUs: other events may have told the rest, or the end of the line."""
    events = map(json.loads, report.splitlines())
    return {(one["ts"], one["cpu"]) for one in events if "event" in one}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_shrinks_is_read_as_far_as_it_goes(kt, bench, large_forms, form):
    *options, original = large_forms[form]
    path = kt.folder / "trace"
    data = {"tracefs": "per_cpu", "ctf": "chan_", "ctf2": "chan_"}.get(form, "")
    arguments = ["report", "--style", "json", "-j", "1", *options, path]

    def run(at=None):
        if original.is_dir():
            shutil.copytree(original, path, dirs_exist_ok=True)
        else:
            shutil.copy(original, path)
        return bench.run(arguments, "shrink", path / data, at)

    clean = run()
    calls = len(clean.log.split())
    for at in sorted({*choose_calls(clean.log, 1, set()), calls - calls // 4, calls}):
        outcome = run(at)
        if is_the_same(outcome, clean):
            continue
        afterwards = bench.run(arguments)
        assert re.search(f"{path}.* byte", outcome.err), str(outcome)
        assert outcome.status == 3 or outcome.status == afterwards.status == 1, str(outcome)
        assert events_in(afterwards.out) <= events_in(outcome.out) <= events_in(clean.out), str(outcome)
