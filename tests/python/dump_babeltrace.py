"""Prints all that the reader of Babeltrace 1.5 tells of the traces under a path, on whichever module has that name."""

import sys

import babeltrace

SCOPES = range(6)


def describe(field):
    details = [getattr(field, name, None) for name in ("signedness", "byte_order", "length", "encoding")]
    # Babeltrace gives 0 for a base that is not declared.
    details.append(getattr(field, "base", 0) or 10)
    element = getattr(field, "element_declaration", None)
    return type(field).__name__, repr(field), details, element and describe(element)


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except Exception as error:
        return type(error).__name__


def dump_event(event):
    print(event.name, event.timestamp, event.cycles, len(event), sorted(event), sorted(event.items()))
    for scope in SCOPES:
        print([(name, event.field_with_scope(name, scope)) for name in event.field_list_with_scope(scope)])
    print(
        [
            (name in event, event.get(name, "none"), outcome(event.__getitem__, name))
            for name in ("_depth", "absent", "id")
        ]
    )
    print(
        event.field_with_scope("absent", 5),
        outcome(event.field_with_scope, "n", 6),
        outcome(event.field_list_with_scope, -1),
    )


def dump_collection(path, intersect_mode):
    traces = babeltrace.TraceCollection(intersect_mode)
    handles = traces.add_traces_recursive(path, "ctf")
    print(
        sorted(handles),
        traces.intersect_mode,
        bool(traces.has_intersection),
        traces.timestamp_begin,
        traces.timestamp_end,
    )
    print(times := [event.timestamp for event in traces.events])
    if intersect_mode:
        return
    for _, handle in sorted(handles.items()):
        print(handle, handle.id, handle.path, handle.timestamp_end)
        for declaration in handle.events:
            print(declaration.name, *map(describe, declaration.fields), sep="\n    ")
    for event in traces.events:
        dump_event(event)
    print([event.timestamp for event in traces.events_timestamps(times[len(times) // 3], times[len(times) // 2])])
    print(outcome(traces.remove_trace, 5))


for mode in False, True:
    dump_collection(sys.argv[1], mode)
for name in "TraceHandle", "Event", "EventDeclaration", "FieldDeclaration", "ArrayFieldDeclaration":
    print(outcome(getattr(babeltrace, name)))
for name in "CTFScope", "CTFTypeId", "CTFStringEncoding", "ByteOrder", "ClockType":
    print(sorted(item for item in vars(getattr(babeltrace, name)).items() if item[0].isupper()))
print([(babeltrace.CTFScope.scope_name(n), babeltrace.CTFTypeId.type_name(n)) for n in range(-1, 12)])
print(babeltrace.__version__, babeltrace.SEEK_LAST, babeltrace.FieldError("x"), babeltrace.field_error())
