"""Crash dumps of a small and a large guest with the same buffers."""

import subprocess

from harness import KESTRACE, ROOT, Bench, output

SIZES = (512, 8192)
FILL = """cd /sys/kernel/tracing
echo 4096 >buffer_size_kb
for ((n = 0; n < 20000; n++)); do echo "number $n"; done >trace_marker
"""


def dumps(bench: Bench) -> None:
    """info on a dump of 8 GB, against one of 512 MB"""
    (bench.folder / "fill.sh").write_text(FILL)
    for size in SIZES:
        guest = [str(ROOT / "scripts/guest"), "-m", str(size), "-d", f"{size}.elf", "-z", f"{size}.kdump", "fill.sh"]
        subprocess.run(guest, cwd=bench.folder, check=True)
    for form in ("elf", "kdump"):
        paths = [bench.folder / f"{size}.{form}" for size in SIZES]
        assert all(output([KESTRACE, "report", "--count", path]) == "20000\n" for path in paths)
        small, large = bench.unindexed(*([KESTRACE, "info", path] for path in paths))
        memory = bench.footprint("report", paths[1])
        print(
            f"info on a dump, {form}: {large:.3f} s against {small:.3f} s, {large / small:.2f} times; report: {memory}"
        )


BENCHMARKS = [dumps]
