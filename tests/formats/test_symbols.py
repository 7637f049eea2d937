"""Names for user-space code, and unwinding, through perf.data."""

import os
import platform
import random
import re
import shutil
import subprocess
import time

import pytest
from perffile import CALLCHAIN, KERNEL_MARK, REGS, STACK, USER_MARK, Attr, Recording

PROGRAM = r"""
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#define KEPT __attribute__((noinline, noclone))
static char *top;
/* Prints the mappings, the registers that a call keeps, and the stack. */
KEPT static void innermost(void)
{
    ucontext_t now;
    char line[512];
    getcontext(&now);
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof(line), maps);)
        fputs(line, stdout);
#ifdef __x86_64__
    greg_t *r = now.uc_mcontext.gregs;
    printf("= %llx %llx %llx %llx\n", r[REG_RBX], r[REG_RBP], r[REG_RSP], r[REG_RIP]);
    for (unsigned char *at = (unsigned char *)r[REG_RSP]; at < (unsigned char *)top; at++)
        printf("%02x", *at);
#endif
    exit(0);
}
KEPT static int compare(const void *a, const void *b) { innermost(); return *(int *)a - *(int *)b; }
KEPT static void on_signal(int number) { int pair[2] = {number}; qsort(pair, 2, sizeof(int), compare); putchar(0); }
KEPT static void with_alloca(int size) { volatile char room[size]; room[0] = 0; raise(SIGUSR1); putchar(room[0]); }
int main(int count, char **words) { top = (char *)words; signal(SIGUSR1, on_signal); with_alloca(count * 100); return VERSION; }
"""
BASE = 0x5000_0000


class Binary:
    def __init__(self, path, *flags, version=1):
        compiler = shutil.which("gcc") or pytest.skip("gcc is not installed")
        command = [compiler, "-O2", "-xc", "-", "-o", path, f"-DVERSION={version}", "-Wl,--build-id", *flags]
        subprocess.run(command, input=PROGRAM, text=True, check=True)
        self.path = path
        self.build_id = build_id(path)
        self.symbols = {
            name: int(at, 16) for at, name in re.findall(r"^(\w+) [tT] (\w+)$", output("nm", path), re.MULTILINE)
        }
        segment = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", output("readelf", "-lW", path))
        self.offset, self.address, self.size = (int(one, 16) for one in segment.groups())

    def mapping(self, recording, pid=5, time=0, base=BASE, path=None, **options):
        size = (self.offset + self.size + 4095) // 4096 * 4096 - self.offset
        return recording.mmap(
            pid, base, size, self.offset, path or self.path, time, **{"build_id": self.build_id, **options}
        )

    def at(self, name, base=BASE):
        return base + self.symbols[name] - self.address


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def build_id(path):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", output("readelf", "-n", path))[1])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Binary(tmp_path_factory.mktemp("program") / "program")


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    return Binary(tmp_path_factory.mktemp("rebuilt") / "program", "-no-pie", version=2)


@pytest.fixture
def r():
    return Recording([Attr(extra=CALLCHAIN)])


def sample(r, address, time=100, pid=5):
    return r.sample(r.attrs[0], time, 0, pid, ip=address, chain=[USER_MARK, address])


def places(kt, r, records, *options):
    """What each sample's text says after its address, and the warnings."""
    path = kt.folder / "perf.data"
    path.write_bytes(r.file(records))
    kt.environment["HOME"] = str(kt.folder)
    result = kt.run("report", path, *options)
    return re.findall(r"ip=0x\w+ ?(.*)", result.out), result.err


def test_functions_are_named_in_programs_at_any_address(kt, r, program, rebuilt):
    records = [program.mapping(r), rebuilt.mapping(r, 6, base=rebuilt.address)]
    records += [
        sample(r, program.at("compare") + 2),
        sample(r, rebuilt.symbols["main"], 101, 6),
        sample(r, 0x1234, 102),
    ]
    assert places(kt, r, records) == (["compare+0x2 [program]", "main+0x0 [program]", ""], "")


def test_a_binary_with_another_build_id_gives_addresses_and_a_warning(kt, r, program, rebuilt):
    found, warnings = places(kt, r, [program.mapping(r, path=rebuilt.path), sample(r, program.at("main"))])
    assert found == ["[program]"]
    assert f"{rebuilt.path} does not have the recorded build id" in warnings
    r.build_ids[rebuilt.path] = program.build_id
    assert places(kt, r, [program.mapping(r, path=rebuilt.path, build_id=b""), sample(r, program.at("main"))])[0] == [
        "[program]"
    ]


@pytest.mark.parametrize("place", ["root/opt/app/program", "root/program", ".debug/.build-id/{}/elf"])
def test_a_binary_is_found_below_the_sysroot_or_in_perfs_cache(kt, r, program, place):
    records = [program.mapping(r, path="/opt/app/program"), sample(r, program.at("main"))]
    assert "cannot find /opt/app/program" in places(kt, r, records)[1]
    copy = kt.folder / place.format(f"{program.build_id[:1].hex()}/{program.build_id[1:].hex()}")
    copy.parent.mkdir(parents=True)
    (kt.folder / "root").mkdir(exist_ok=True)
    shutil.copy(program.path, copy)
    assert places(kt, r, records, "--sysroot", kt.folder / "root") == (["main+0x0 [program]"], "")


def test_a_stripped_binary_is_named_by_its_own_debug_file_only(kt, r, program, rebuilt):
    root = kt.folder / "root"
    debug = root / f"usr/lib/debug/.build-id/{program.build_id[:1].hex()}/{program.build_id[1:].hex()}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run(["strip", "-o", root / "program", program.path], check=True)
    records = [program.mapping(r, path="/program"), sample(r, program.at("compare"))]
    for source, name in ((rebuilt, "[program]"), (program, "compare+0x0 [program]")):
        subprocess.run(["objcopy", "--only-keep-debug", source.path, debug], check=True)
        assert places(kt, r, records, "--sysroot", root)[0] == [name]


def test_with_no_build_id_a_binary_must_fit_its_mapping_and_be_no_newer(kt, r, program):
    copy = shutil.copy2(program.path, kt.folder / "copy")
    records = [program.mapping(r, path=copy, build_id=b""), sample(r, program.at("main"))]
    assert places(kt, r, records) == (["main+0x0 [copy]"], "")
    found, warnings = places(kt, r, [r.mmap(5, BASE, 0x9000, program.offset, copy), records[1]])
    assert (found, "is not the file that was recorded" in warnings) == (["[copy]"], True)
    os.utime(copy, (time.time() + 100,) * 2)
    found, warnings = places(kt, r, records)
    assert (found, "has changed since the recording" in warnings) == (["[copy]"], True)


def test_a_path_that_is_no_regular_file_is_not_opened(kt, r):
    os.mkfifo(kt.folder / "fifo")
    assert places(kt, r, [r.mmap(5, BASE, 0x1000, 0, kt.folder / "fifo"), sample(r, BASE)])[0] == ["[fifo]"]


def test_no_server_is_asked_for_debug_files(kt, r, program):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    subprocess.run(["strip", "-o", kt.folder / "bare", program.path], check=True)
    path, log = kt.folder / "perf.data", kt.folder / "log"
    path.write_bytes(r.file([program.mapping(r, path=kt.folder / "bare"), sample(r, program.at("compare"))]))
    environment = {**kt.environment, "DEBUGINFOD_URLS": f"file://{kt.folder}/server", "ASAN_OPTIONS": "detect_leaks=0"}
    command = ["strace", "-f", "-o", log, "-e", "trace=%network,%file", *kt.command("report", path)]
    if subprocess.run(command, env=environment, capture_output=True, check=False).returncode:
        pytest.skip("strace does not work here")
    assert "/bare" in log.read_text() and not re.search(r"socket\(|/server", log.read_text())


def test_more_binaries_than_descriptors_are_all_named(kt, r, program):
    records = []
    for n in range(80):
        os.symlink(program.path, kt.folder / f"p{n}")
        records += [program.mapping(r, n + 1, path=kt.folder / f"p{n}"), sample(r, program.at("main"), n + 1, n + 1)]
    (kt.folder / "perf.data").write_bytes(r.file(records))
    command = ["sh", "-c", 'ulimit -n 40 && exec "$@"', "sh", *kt.command("report", kt.folder / "perf.data")]
    assert (
        subprocess.run(command, env=kt.environment, capture_output=True, text=True, check=True).stdout.count("main+0x0")
        == 80
    )


@pytest.mark.parametrize("seed", range(3))
def test_mappings_follow_forks_execs_and_overlaps(kt, r, seed):
    generator, spaces, records, expected = random.Random(seed), {1: []}, [], []
    for now in range(1, 1500):
        pid, choice, page = generator.choice(list(spaces)), generator.random(), generator.randrange(1, 60)
        if choice < 0.3:
            size = generator.randint(1, 6)
            spaces[pid].append((range(page, page + size), f"[lib{now}]"))
            records.append(r.mmap(pid, page << 12, size << 12, 0, f"[lib{now}]", now))
        elif choice < 0.34 and (child := generator.randint(1, 12)) != pid:
            spaces[child] = list(spaces[pid])
            records.append(r.fork(pid, child, now))
        elif choice < 0.35:
            spaces[pid] = []
            records.append(r.comm(pid, "new", now, by_exec=True))
        else:
            expected.append(next((name for pages, name in reversed(spaces[pid]) if page in pages), ""))
            records.append(sample(r, page << 12, now, pid))
    generator.shuffle(records)
    assert places(kt, r, records)[0] == expected


MANGLED = {
    "_ZN4work3BoxIiE4sortERSt6vectorIiSaIiEE": "work::Box<int>::sort(std::vector<int, std::allocator<int> >&)",
    "_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE": "core::ptr::drop_in_place<u8>",
    "_ZN41_$LT$a..B$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE.llvm.12": "<a::B as core::fmt::Debug>::fmt",
    "_RNvNtCs1234_7mycrate3foo3bar": "mycrate::foo::bar",
    "_RNCNvCs1_3app4mains_0B3_": "app::main::{closure#1}",
    "_RINvCs1_3app4workTlRShEKj8_EB2_": "app::work::<(i32, &[u8]), 8>",
    "_RNvXCs1_3appNtB2_3FooNtB2_3Run3run": "<app::Foo as app::Run>::run",
    "_RINvCs1_3app4callDINtB2_2FnTmEEp6OutputuEL_FUKCPhEbE": 'app::call::<dyn app::Fn<(u32,), Output = ()>, unsafe extern "C" fn(*const u8) -> bool>',
    "_RNvB_3bad": "_RNvB_3bad",
    "_R" + "INvC1a1b" * 400: "_R" + "INvC1a1b" * 400,
    "_Zno": "_Zno",
    "LazyCompile:*run a.js": "LazyCompile:*run a.js",
    "evil\x1b[2J": "evil\\x1b[2J",
}


def test_code_made_at_run_time_is_named_by_its_map_and_names_are_demangled(kt, r):
    (kt.folder / "tmp").mkdir()
    (kt.folder / "tmp/perf-5.map").write_text(
        "".join(f"{BASE + 32 * n:x} 10 {name}\n" for n, name in enumerate(MANGLED))
    )
    records = [
        r.mmap(5, BASE, 0x1000, BASE, "//anon"),
        *(sample(r, BASE + 32 * n, 10 + n) for n in range(len(MANGLED))),
    ]
    found = places(kt, r, [*records, sample(r, BASE + 16)], "--sysroot", kt.folder)[0]
    assert found == [f"{name}+0x0 [perf-5.map]" for name in MANGLED.values()] + ["[perf-5.map]"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program saves x86-64's registers")
def test_a_stack_is_unwound_through_libraries_and_a_signal(kt, program):
    maps, _, state = output(program.path).partition("= ")
    registers, stack = [int(one, 16) for one in state.split()[:4]], bytes.fromhex(state.split()[4])
    attr = Attr(extra=CALLCHAIN | REGS | STACK, registers=1 << 1 | 1 << 6 | 1 << 7 | 1 << 8)
    r = Recording([attr])
    found = re.findall(r"^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(/.*)", maps, re.MULTILINE)
    records = [
        r.mmap(5, int(a, 16), int(b, 16) - int(a, 16), int(c, 16), path, 0, build_id(path)) for a, b, c, path in found
    ]
    path = kt.folder / "perf.data"

    def frames(size):
        path.write_bytes(r.file([*records, r.sample(attr, 10, 0, 5, ip=registers[3], user=(registers, stack[:size]))]))
        return re.findall(r" => (\w+)\+\w+ \[program\]", kt.run("report", path).out)

    whole = ["innermost", "compare", "on_signal", "with_alloca", "main", "_start"]
    assert frames(len(stack) // 8 * 8) == whole
    assert frames(3000) == whole[:3]


@pytest.mark.parametrize("selection", [(), ("--from", "150ns")], ids=["whole", "piece"])
def test_a_trace_dat_made_of_it_has_the_stacks_and_needs_no_binaries(kt, r, program, selection):
    kernel, copy, path, result = 0xFFFFFFFF81000000, kt.folder / "app", kt.folder / "perf.data", kt.folder / "a.dat"
    shutil.copy(program.path, copy)
    (kt.folder / "kallsyms").write_text(f"{kernel:x} T schedule\n{kernel + 0x100:x} T _etext\n")
    frames = [program.at("compare"), *[program.at("main") + 4] * 20]
    chain = [KERNEL_MARK, kernel + 8, USER_MARK, *frames]
    records = [r.comm(5, "app"), program.mapping(r, path=copy), sample(r, program.at("main"))]
    path.write_bytes(r.file([*records, r.sample(r.attrs[0], 200, 0, 5, ip=kernel + 8, chain=chain)]))
    kt.run("convert", path, "--kallsyms", kt.folder / "kallsyms", "-o", result, *selection)
    copy.unlink()
    expected = ["app;main 1"] * (not selection) + ["app;" + "main;" * 20 + "compare;schedule 1"]
    assert sorted(kt.run("funcs", result, "--folded").out.splitlines()) == expected
    if shutil.which("trace-cmd"):
        text = output("trace-cmd", "report", result)
        assert all(word in text for word in ("cpu_clock:", "=> schedule", "=> compare"))
