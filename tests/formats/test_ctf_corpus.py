"""The test traces of Babeltrace, barectf, Trace Compass, PerfView, yactfr and Zephyr, against their own verdicts."""

import csv
import re
import subprocess

import pytest

# yactfr's verdicts that we do not share. docs/ctf.md gives the reasons.
ACCEPTED = re.compile(
    r"ctf-1/fail-(.*-unknown-attr|clk-type-wrong-offset-attr-1|env-out-of-range-pos|env-wrong-entry"
    r"|ert-empty-.|ert-missing-stream-id-attr|fl-enum-type-(len-too-small-.|val-out-of-range-[15])"
    r"|var-type-(inval-sel-loc-11|named-rel-sel-loc))$"
)
REFUSED = re.compile(r"ctf-2/pass-dt-aliases$|metadata-stream/pass-(23-pkts|empty-pkt|with-signature)")
LARGE = 7000


@pytest.fixture(scope="module")
def rows(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ctf")
    for archive in (corpus / "ctf").glob("*.tar.zst"):
        subprocess.run(["tar", "--zstd", "-xf", archive, "-C", folder], check=True)
    with (corpus / "ctf/MANIFEST.tsv").open() as manifest:
        listed = list(csv.DictReader(manifest, delimiter="\t"))
    for row in listed:
        counts = [int(count) for key, count in row.items() if key.startswith("events_") and count != "fails"]
        row["fails"] = (
            not ACCEPTED.search(row["path"]) if row["verdict"] == "must-fail" else REFUSED.search(row["path"])
        )
        row |= {"folder": folder / row["path"], "expected": folder / row["expected"], "count": [*counts, None][0]}
    return listed


def passing(rows, part):
    chosen = [row for row in rows if not row["fails"] and re.search(part, row["path"])]
    assert chosen
    return chosen


def events_of(kt, row):
    return [one for one in kt.events(row["folder"]) if "event" in one]


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)]
    return [] if value is None else [value]


def test_what_must_fail_does_so_with_a_place(kt, rows):
    for row in rows:
        if row["fails"]:
            error = kt.run("report", row["folder"], status=(1, 3)).err
            assert re.search(r"metadata: line \d+: |: at byte \d+: ", error), row["path"]


def test_what_must_pass_has_the_expected_count(kt, rows):
    for row in passing(rows, r"^(?!babeltrace/field|yactfr/data)"):
        count = int(kt.run("report", "--count", row["folder"]).out)
        assert row["count"] in (None, count), row["path"]


def same_as_shown(shown, value):
    """Babeltrace's notation for a value in its field tests."""
    if isinstance(value, str):
        return shown in (f'"{value}"', " ".join(re.findall("..", value)))
    if shown.startswith("["):
        return value == int(re.sub(r"\D", "", shown), 2)
    if "." in shown:
        return shown == f"{value:.6f}"
    return value == int({"yes": "1", "no": "0"}.get(shown, shown), 0)


def test_babeltraces_fields_have_the_expected_values(kt, rows):
    for row in passing(rows, "^babeltrace/field"):
        lines = [re.sub(r"^ *(- )*(\w+:( |$))?", "", line) for line in row["expected"].open()]
        shown = [line.strip() for line in lines if line.strip() not in ("", "-", "∅", "~", '""')]
        (event,) = events_of(kt, row)
        values = [value for value in leaves(event["fields"]["root"]) if value != ""]
        assert len(values) == len(shown), row["path"]
        assert all(map(same_as_shown, shown, values)), row["path"]


def test_yactfrs_payloads_have_the_expected_integers(kt, rows):
    for row in passing(rows, "^yactfr/data(?!.*floats)"):
        expected = []
        for record in row["expected"].read_text().split(" ER {")[1:]:
            payload = record.partition(" SC:5 {")[2].partition(" P {")[0]
            numbers = re.findall(
                r" (?:[FV]L[US]I|FLB[AM]?):(?:[^:\n]*[^:\d\n-][^:\n]*:)??(-?\d+|true|false)\b", payload
            )
            expected.append([int({"true": "1", "false": "0"}.get(number, number)) for number in numbers])
        found = [[one for one in leaves(event["fields"]) if isinstance(one, int)] for event in events_of(kt, row)]
        assert found == expected, row["path"]


def test_the_text_is_babeltrace2s(kt, rows):
    for row in passing(rows, "^(babeltrace/traces/1|barectf|tracecompass|perfview)"):
        if row["events_babeltrace2_2.0.4"] in ("fails", "0") or row["count"] > LARGE:
            continue
        theirs = subprocess.run(["babeltrace2", row["folder"]], capture_output=True, check=True).stdout.decode()
        for ours, line in zip(kt.lines(row["folder"]), theirs.splitlines(), strict=True):
            # For an empty string, version 2.0 prints that of an earlier event.
            assert ours == line or re.fullmatch(re.escape(ours).replace('""', '".*"'), line), row["path"]


def test_what_stops_babeltrace2_has_the_times_of_version_1(kt, rows):
    for row in passing(rows, "hello-lost|scp_dest|def-clk-freq"):
        theirs = subprocess.run(["babeltrace", "--clock-cycles", row["folder"]], capture_output=True, check=True)
        ours = kt.lines("--clock-cycles", row["folder"])
        assert [line[:22] for line in ours] == [line[:22] for line in theirs.stdout.decode().splitlines()]


def test_ctf2_reads_as_its_twin(kt, rows):
    for row in passing(rows, "^babeltrace/traces/2"):
        twin = str(row["folder"]).replace("/traces/2/", "/traces/1/")
        if "fl-bm" in row["path"]:
            assert kt.run("report", row["folder"]).out == row["expected"].read_text()
        elif "meta-clk-cls" not in row["path"]:
            ours, theirs = (
                [(one["ts"], leaves(one.get("fields"))) for one in kt.events(at)] for at in (row["folder"], twin)
            )
            assert ours == theirs, row["path"]


@pytest.mark.parametrize("name", ["session-rotation", "clock-offset-goes-back-in-time", "lttng-tracefile-rotation"])
def test_chunks_read_together_have_the_expected_times(kt, rows, name):
    row = passing(rows, f"traces/1/succeed/{name}")[0]
    expected = re.findall(r"([\d,]+) ns from origin\]\n.*\nEvent `", row["expected"].read_text())
    row = {"folder": next(folder for folder in row["folder"].parents if folder.name == name)}
    assert [event["ts"] for event in events_of(kt, row)] == [int(time.replace(",", "")) for time in expected]


def test_the_test_suite_of_ctf_1_8(kt, corpus):
    """Left are an integer of 1,024 bits, and what can be read in only one way though it is wrong."""
    for archive in (corpus / "ctf-2").glob("*.tar.zst"):
        subprocess.run(["tar", "--zstd", "-xf", archive, "-C", kt.folder], check=True)
    with (corpus / "ctf-2/MANIFEST.tsv").open() as manifest:
        listed = list(csv.DictReader(manifest, delimiter="\t"))
    statuses = [kt.run("report", "--count", kt.folder / row["path"], status=(0, 1, 3)).returncode for row in listed]
    wrong = [
        row["path"] for row, one in zip(listed, statuses, strict=True) if (row["verdict"] == "must-fail") != bool(one)
    ]
    assert len(listed) > 190
    assert [
        path
        for path in wrong
        if not re.search("integer-large-size|endianness-mismatch|enum-.*(out-of-range|too-small)", path)
    ] == []
