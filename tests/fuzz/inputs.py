"""The form of a fuzzer's input, which fuzz.h describes."""

FILE_MARK, PIECE_MARK, KEEP_MARK = b"\n<file>", b"<piece>", b"<mutate>"


def as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def pack(files, mutated, after=b""):
    """The files named in `mutated` come last. Of the first, all that follows `after` is open to mutation."""
    files = {name: as_bytes(data) for name, data in files.items()}
    first = files[mutated[0]]
    at = first.index(after) + len(after)
    files[mutated[0]] = first[:at] + KEEP_MARK + first[at:]
    names = [name for name in files if name not in mutated] + list(mutated)
    return FILE_MARK.join(name.encode() + b"\n" + files[name] for name in names)


def below(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def cases_of(test):
    """The parameters of a test, which make good seeds."""
    return next(mark.args[1] for mark in test.pytestmark if mark.name == "parametrize")
