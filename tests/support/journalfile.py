"""Writes journals from docs/log.md alone, and a folder that stands in for tracefs, for the tests."""

import re
import struct
import zlib

import zstandard

OPENING = b"\x89KTJOURNAL\r\n\1\0\0\0"
SYSTEM, BUFFER, HEADER_PAGE, HEADER_EVENT, FORMATS, SYMBOLS, PRINTK, NAMES, PAGES, STATS, REPORT, FLUSH, END = range(
    1, 14
)
TASKS, CONSTANTS, BTF, MODULES, LAST_BOOT = range(14, 19)


def frame(sequence, kind, payload, buffer=0, cpu=0):
    packed = zstandard.compress(payload)
    header = b"\x89KTF" + struct.pack(
        "<BBHIIII", kind, buffer, cpu, sequence, len(packed), len(payload), zlib.crc32(packed)
    )
    return header + struct.pack("<I", zlib.crc32(header)) + packed


def page_header(trace):
    start = 8 + trace.word
    return (
        "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
        f"\tfield: local_t commit;\toffset:8;\tsize:{trace.word};\tsigned:1;\n"
        f"\tfield: char data;\toffset:{start};\tsize:{trace.page_size - start};\tsigned:0;\n"
    )


def format_texts(trace):
    trace.metadata()
    return [(one, trace.format_text(one, trace.ids[id(one)])) for one in trace.known_formats()]


def contents(trace, log=None, pages_per_frame=2, ends=True):
    """The frames of a datfile.Trace, as (kind, payload, buffer, cpu), with its CPUs taking turns."""
    system = f"recorder=test\nhost=h\nkernel=6.12\nmachine=m\nbig_endian={int(trace.order == '>')}\n"
    system += f"long_size={trace.word}\ncpus={trace.cpu_count()}\n" + (f"log={log}\n" if log else "")
    buffers = {"": trace.cpus, **trace.instances}
    frames = [(SYSTEM, system.encode())]
    for number, name in enumerate(buffers):
        frames.append((BUFFER, f"name={name}\nclock={trace.clock}\npage_size={trace.page_size}\n".encode(), number))
    frames += [
        (HEADER_PAGE, page_header(trace).encode()),
        (FORMATS, b"".join(one.system.encode() + b"\0" + text + b"\0" for one, text in format_texts(trace))),
        (NAMES, "".join(f"{pid} {name}\n" for pid, name in trace.names.items()).encode()),
        (SYMBOLS, trace.symbols.encode()),
    ]
    step, pieces = pages_per_frame * trace.page_size, []
    for number, cpus in enumerate(buffers.values()):
        for cpu, records in cpus.items():
            pages = trace.pages(records)
            pieces += [(at, (PAGES, pages[at : at + step], number, cpu)) for at in range(0, len(pages), step)]
    frames += [piece for _, piece in sorted(pieces, key=lambda one: one[0])]
    return frames + ([(FLUSH, b"now=0\n"), (END, b"")] if ends else [])


def encode(frames):
    return [OPENING, *(frame(sequence, *one) for sequence, one in enumerate(frames))]


def journal(trace, **options):
    return b"".join(encode(contents(trace, **options)))


def notes_in(path):
    """A trace.dat's scopes by buffer, and its tasks' lines by pid. Its options must not be compressed."""
    data, scopes, tasks = path.read_bytes(), {}, {}
    for found in re.finditer(rb"(?s)\x09\0(...\0)([ -~]*\0kestrace (tasks|scope) 1\0)", data):
        text = data[found.end() : found.start(2) + int.from_bytes(found[1], "little")].decode()
        if found[3] == b"scope":
            scopes.update([text.split("\0")])
        else:
            tasks |= {int(line.split()[0]): line for line in text.splitlines()}
    return scopes, tasks


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def statistics(entries=1, now=999999):
    return f"entries: {entries}\noverrun: 0\nnow ts: {now}.000000\n"


def fake_tracefs(root, trace, entries=1):
    """Its buffer holds the trace's events, in files that are never refilled. With no `entries`, none is read."""
    texts = format_texts(trace)
    files = {
        "available_events": "".join(f"{one.system}:{one.name}\n" for one, _ in texts),
        "available_tracers": "function nop\n",
        "current_tracer": "nop\n",
        "tracing_on": "1\n",
        "trace_clock": "[local] mono\n",
        "buffer_size_kb": "64\n",
        "options/overwrite": "1\n",
        "events/header_page": page_header(trace),
        "events/ftrace/none": "",
        "saved_cmdlines": "".join(f"{pid} {name}\n" for pid, name in trace.names.items()),
        **dict.fromkeys(["events/header_event", "set_event", "trace"], ""),
    }
    for one, text in texts:
        folder = f"events/{one.system}/{one.name}"
        files |= {f"{folder}/format": text, f"{folder}/enable": "0\n", f"{folder}/filter": "none\n"}
    for cpu, records in trace.cpus.items():
        files[f"per_cpu/cpu{cpu}/trace_pipe_raw"] = trace.pages(records)
        files[f"per_cpu/cpu{cpu}/stats"] = statistics(entries)
    write_files(root, files)
    return root


def filling(root):
    """The arguments for a command that makes the events of a fake tracefs with no entries arrive."""
    script = 'for file in "$0"/per_cpu/*/stats; do printf %s "$1" 1<>"$file"; done'
    return ["--", "sh", "-c", script, root, statistics()]
