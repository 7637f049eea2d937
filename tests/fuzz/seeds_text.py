"""Seeds for text traces."""

import test_text
import textfile as text
from inputs import cases_of, pack
from test_text_fields import BODIES
from test_text_graph import CALLS

OTHERS = [
    "CPU:1 [LOST 12 EVENTS]\n##### CPU 0 buffer started ####\n"
    + text.line("e: a=1")
    + "timer: CPU:0 [3 EVENTS DROPPED]\n",
    "cpus=2\ntimer: " + text.line("e: a=10 b=1") + "timer: " + text.line("e: a=1b6 b=-2 c=x\nmore", 3),
    "# tracer: irqsoff\n# irqsoff latency trace v1.1.5 on 6.1.0\n# latency: 259 us, #4/4, CPU#2 | (M:preempt #P:4)\n"
    "#    | task: ps-6143 (uid:0)\n#  => started at: lock\n      ps-6143    2d...    0us!: a <-b\n",
    text.long_graph(1),
    "# tracer: function_graph\n"
    + "".join(
        f"   64.00000{n} |   3)    bash-207    |  d..1. | {one[0]:14}|  {one[1]}\n" for n, one in enumerate(CALLS)
    ),
]


def texts():
    layouts = [f"{case[0]}: tick: n=1\n" * 3 for case in cases_of(test_text.test_layouts)]
    wrapped = [
        wrap(text.CLEAN)
        for name, wrap in test_text.WRAPPINGS.items()
        if name not in ("chatter", "systrace", "old systrace")
    ]
    pages = [
        test_text.WRAPPINGS[name](text.CLEAN).replace("var sample = 1;\n", "") for name in ("systrace", "old systrace")
    ]
    bodies = [text.line(body) * 2 for body, *_ in BODIES]
    return [pack({"trace": one}, ["trace"]) for one in layouts + bodies + wrapped + pages + OTHERS]
