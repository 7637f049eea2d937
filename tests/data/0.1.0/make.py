"""Made this folder's cuts, and answers.json, with the command of release 0.1.0:  make.py KESTRACE-0.1.0"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE.parents[1]), str(HERE.parents[1] / "support")]

from conftest import Tool  # noqa: E402
from released import SAMPLE, STORED, interfaces, reading  # noqa: E402

with TemporaryDirectory() as folder:
    kt = Tool(Path(folder))
    kt.program = Path(sys.argv[1])
    cut = "convert", SAMPLE, "--force", "--from", "15.682561136", "--to", "15.809781901", "-o"
    kt.run(*cut, HERE / "cut.dat")
    kt.run(*cut, HERE / "cut.ctf", "-e", "sched_switch", "-e", "sched_waking")
    kt.run(*cut, HERE / "piece.dat", "--split", "70ms")
    answers = {"stored": {name: reading(kt, name) for name in STORED}, "interfaces": interfaces(kt)}
    (HERE / "answers.json").write_text(json.dumps(answers, indent=0) + "\n")
