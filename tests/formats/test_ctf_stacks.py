"""LTTng's callstack contexts."""

import pytest
from ctffile import I32, U32, U64, Array, Struct, Text, Trace

KERNEL = 0xFFFFFFFF81000000
CONTEXT = Struct(
    tid=I32,
    procname=Text(16),
    kernel_length=U32,
    callstack_kernel=Array(U64, "kernel_length"),
    user_length=U32,
    callstack_user=Array(U64, "user_length"),
)


@pytest.mark.parametrize("version", [1, 2])
def test_the_contexts_are_stacks_and_kallsyms_names_the_kernels_frames(kt, version):
    trace = Trace({"syscall_entry_read": Struct(fd=I32)}, version, context=CONTEXT, env={"domain": "kernel"})
    stacks = [([KERNEL + 0x110, KERNEL + 0x210], [0x401000]), ([KERNEL + 0x210], [])]
    contexts = [dict(zip(CONTEXT.members, (7, "app", len(k), k, len(u), u), strict=True)) for k, u in stacks]
    events = [(10 + n, "syscall_entry_read", {"fd": 3}, contexts[n % 2]) for n in range(3)]
    path, symbols = trace.write(kt.folder / "lttng", trace.packet(events)), kt.folder / "kallsyms"
    symbols.write_text(f"{KERNEL + 0x100:x} T inner\n{KERNEL + 0x200:x} T outer\n{KERNEL + 0x300:x} T _etext\n")
    assert sorted(kt.run("funcs", path, "--folded").out.splitlines()) == [
        "app;0x401000;0xffffffff81000210;0xffffffff81000110 2",
        "app;0xffffffff81000210 1",
    ]
    named = kt.run("funcs", path, "--folded", "--kallsyms", symbols).out
    assert sorted(named.splitlines()) == ["app;0x401000;outer;inner 2", "app;outer 1"]
