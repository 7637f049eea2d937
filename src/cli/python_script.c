#include "cli/python_script.h"

#include "base/text/escape.h"
#include "base/text_map.h"
#include "model/scoped_line.h"

#define IDENTIFIER_LIMIT 60

/* Keywords, the script's own names, what linters call ambiguous, and the built-ins that an edit may need. */
static const char reserved[] =
    "False None True and as assert async await break class continue def del elif else except finally for from"
    " global if import in is lambda nonlocal not or pass raise return try while with yield"
    " self event show main printable argparse signal sys Counter TraceParser kestrace babeltrace l I O"
    " abs all any ascii bin bool bytes callable chr compile complex copyright credits dict dir eval exec exit"
    " filter float format hash help hex id input int iter len license list locals map max min next object oct"
    " open ord pow print property quit range repr round set slice sorted str sum super tuple type vars zip";

static const char opening[] =
    "#!/usr/bin/env python3\n"
    "\"\"\"Calls a method for each event of a trace, and counts the events.\"\"\"\n\n"
    "import argparse\nimport signal\nimport sys\nfrom collections import Counter\n\n";

static const char *const imports[] = {
    "import kestrace\n",
    "try:\n    import babeltrace\nexcept ImportError:\n    from kestrace import babeltrace\n"};

static const char printable[] = "\n\ndef printable(name):\n"
                                "    return name if name.isprintable() else repr(name)\n";

static const char show_opening[] = "\n\ndef show(event, fields):\n"
                                   "    pairs = (f\"{printable(k)}={v!r}\" for k, v in fields.items())\n";

static const char *const show_closings[] = {
    "    where = f\"cpu={event.cpu} pid={event.pid} comm={event.comm!r}\"\n"
    "    print(f\"[{event.ts}] {where} {printable(event.name)}:\", *pairs)\n",
    "    where = f\"[{event.timestamp}] cpu={event.get('cpu_id')}\"\n"
    "    print(f\"{where} {printable(event.name)}:\", *pairs)\n"};

static const char *const readers[] = {"\n\ndef read_events(paths):\n"
                                      "    try:\n"
                                      "        yield from kestrace.open(paths).events()\n"
                                      "    except (kestrace.Error, OSError) as error:\n"
                                      "        sys.exit(str(error))\n",
                                      "\n\ndef read_events(paths):\n"
                                      "    traces = babeltrace.TraceCollection()\n"
                                      "    for path in paths:\n"
                                      "        if not traces.add_traces_recursive(path, \"ctf\"):\n"
                                      "            sys.exit(f\"cannot open a trace at {path}\")\n"
                                      "    return traces.events\n"};

static const char closing[] = "\n\ndef main():\n"
                              "    arguments = argparse.ArgumentParser(description=__doc__)\n"
                              "    arguments.add_argument(\"trace\", nargs=\"+\")\n"
                              "    signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
                              "    parser = TraceParser()\n"
                              "    parser.parse(read_events(arguments.parse_args().trace))\n"
                              "    print(\"Total event count:\")\n"
                              "    for name, count in parser.counts.most_common():\n"
                              "        print(f\"- {printable(name)}: {count}\")\n"
                              "\n\nif __name__ == \"__main__\":\n    main()\n";

struct entry {
    const kt_type *type;
    const char *label; /* the name that the script knows its events by */
    const char *method;
};

struct variable {
    const char *field, *name;
    size_t holders; /* among the types that share the method */
};

struct script {
    struct kt_buffer *out;
    struct script_options options;
    struct entry *entries;
    size_t count;
    bool has_qualified_labels;
    KT_VECTOR(struct variable) variables;
    struct kt_text_map taken; /* the identifiers in one scope, each with the last number put after it */
    struct kt_buffer piece;
    struct kt_arena arena;
};

/* Only ASCII, since Python takes some different spellings of other letters for the same. */
static void put_cleaned(struct kt_buffer *out, const char *name, bool stands_alone)
{
    /* Two leading underscores mean something in a class. */
    while (stands_alone && *name && !kt_is_alnum(*name))
        name++;
    if (stands_alone && (!*name || kt_is_digit(*name)))
        kt_put_text(out, *name ? "field_" : "field");
    for (size_t i = 0; name[i] && i < IDENTIFIER_LIMIT; i++)
        kt_put_char(out, (char)(kt_is_alnum(name[i]) ? name[i] : '_'));
}

/* One that is not taken yet. NULL if memory ran out. */
static const char *make_identifier(struct script *script, const char *prefix, const char *name)
{
    struct kt_buffer *text = &script->piece;
    text->size = 0;
    kt_put_text(text, prefix);
    put_cleaned(text, name, !*prefix);
    if (kt_span_is_among(kt_buffer_since(text, 0), reserved))
        kt_put_char(text, '_');
    struct kt_text_entry *stem = kt_text_map_insert(&script->taken, 0, kt_buffer_since(text, 0)),
                         *entry = stem;
    while (entry && entry->number && !text->failed) {
        text->size = stem->size;
        kt_put_format(text, "_%llu", (unsigned long long)++stem->number);
        entry = kt_text_map_insert(&script->taken, 0, kt_buffer_since(text, 0));
    }
    if (!entry || text->failed)
        return NULL;
    entry->number = 1;
    return kt_arena_text(&script->arena, kt_buffer_since(text, 0));
}

static int compare_labels(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    int order = strcmp(x->label, y->label);
    return order ? order : KT_COMPARE(kt_type_id(x->type), kt_type_id(y->type));
}

/* The end of the entries that have the label of `first`. */
static struct entry *group_end(const struct script *script, struct entry *first)
{
    struct entry *end = first;
    while (end < script->entries + script->count && strcmp(end->label, first->label) == 0)
        end++;
    return end;
}

static bool has_several_systems(const struct entry *first, const struct entry *end)
{
    const char *system = NULL;
    for (; first < end; first++) {
        if (system && first->type->system && strcmp(system, first->type->system) != 0)
            return true;
        system = system ? system : first->type->system;
    }
    return false;
}

/* In CTF, the provider is part of an event's name. A kernel's system is only added to tell two types apart.
 */
static kt_error *qualify_labels(struct script *script)
{
    for (struct entry *entry = script->entries, *end; entry < script->entries + script->count;) {
        end = group_end(script, entry);
        bool is_ambiguous = !script->options.for_babeltrace && has_several_systems(entry, end);
        for (; entry < end; entry++) {
            if (!entry->type->system || !(is_ambiguous || kt_scope_printer_of(entry->type->source)))
                continue;
            KT_NEED(entry->label =
                        kt_arena_format(&script->arena, "%s:%s", entry->type->system, entry->type->name));
            script->has_qualified_labels = !script->options.for_babeltrace;
        }
    }
    return NULL;
}

static kt_error *name_methods(struct script *script, const kt_type *const *types)
{
    KT_NEED(script->entries = KT_NEW(&script->arena, struct entry, script->count + 1));
    for (size_t i = 0; i < script->count; i++)
        script->entries[i] = (struct entry){.type = types[i], .label = types[i]->name};
    qsort(script->entries, script->count, sizeof(*script->entries), compare_labels);
    KT_TRY(qualify_labels(script));
    qsort(script->entries, script->count, sizeof(*script->entries), compare_labels);
    for (struct entry *entry = script->entries; entry < script->entries + script->count;
         entry = group_end(script, entry))
        KT_NEED(entry->method = make_identifier(script, "handle_", entry->label));
    return NULL;
}

static kt_error *note_field(struct script *script, const kt_field *field, bool is_first_type)
{
    for (size_t i = 0; !is_first_type && i < script->variables.count; i++) {
        if (strcmp(script->variables.items[i].field, field->name) == 0) {
            script->variables.items[i].holders++;
            return NULL;
        }
    }
    struct variable variable = {field->name, make_identifier(script, "", field->name), 1};
    KT_NEED(variable.name && KT_PUSH(&script->variables, variable));
    return NULL;
}

/* JSON's strings are Python's too, and spell bytes that are not UTF-8 as the package does. */
static void put_literal(struct kt_buffer *out, const char *before, const char *text, const char *after)
{
    kt_put_text(out, before);
    kt_put_json_string(out, kt_span_of(text));
    kt_put_text(out, after);
}

/* A quiet method returns its variables, which a linter would otherwise find unused. */
static void put_use(struct script *script)
{
    struct kt_buffer *out = script->out;
    bool is_quiet = script->options.is_quiet;
    if (!script->variables.count) {
        kt_put_text(out, is_quiet ? "        return []\n" : "        show(event, {})\n");
        return;
    }
    kt_put_text(out, is_quiet ? "        return [\n" : "        show(\n            event,\n            {\n");
    for (size_t i = 0; i < script->variables.count; i++) {
        if (!is_quiet)
            put_literal(out, "                ", script->variables.items[i].field, ": ");
        kt_put_format(out, "%s%s,\n", is_quiet ? "            " : "", script->variables.items[i].name);
    }
    kt_put_text(out, is_quiet ? "        ]\n" : "            },\n        )\n");
}

static kt_error *put_method(struct script *script, const struct entry *first, const struct entry *end)
{
    kt_text_map_free(&script->taken);
    script->variables.count = 0;
    for (const struct entry *entry = first; entry < end; entry++)
        for (size_t i = 0; i < kt_type_field_count(entry->type); i++)
            KT_TRY(note_field(script, kt_type_field(entry->type, i), entry == first));
    kt_put_format(script->out, "\n    def %s(self, event):\n", first->method);
    for (size_t i = 0; i < script->variables.count; i++) {
        const struct variable *variable = &script->variables.items[i];
        bool is_in_all = variable->holders >= (size_t)(end - first);
        kt_put_format(script->out, "        %s = event", variable->name);
        put_literal(script->out, is_in_all ? "[" : ".get(", variable->field, is_in_all ? "]\n" : ")\n");
    }
    put_use(script);
    return NULL;
}

static void put_dispatch(const struct script *script)
{
    struct kt_buffer *out = script->out;
    kt_put_text(out, "\n\nclass TraceParser:\n    def __init__(self):\n"
                     "        self.counts = Counter()\n        self.handlers = {");
    for (struct entry *entry = script->entries; entry < script->entries + script->count;
         entry = group_end(script, entry)) {
        put_literal(out, "\n            ", entry->label, ": self.");
        kt_put_format(out, "%s,", entry->method);
    }
    kt_put_text(out, script->count ? "\n        }\n" : "}\n");
    kt_put_text(out, "\n    def parse(self, events):\n        for event in events:\n");
    kt_put_text(out, script->has_qualified_labels ? "            name = f\"{event.system}:{event.name}\"\n"
                                                    "            if name not in self.handlers:\n"
                                                    "                name = event.name\n"
                                                  : "            name = event.name\n");
    kt_put_text(out, script->options.is_narrowed ? "            if name in self.handlers:\n"
                                                   "                self.counts[name] += 1\n"
                                                 : "            self.counts[name] += 1\n"
                                                   "            if name in self.handlers:\n");
    kt_put_text(out, "                self.handlers[name](event)\n");
}

static kt_error *put_script(struct script *script, const kt_type *const *types)
{
    struct kt_buffer *out = script->out;
    size_t api = script->options.for_babeltrace;
    KT_TRY(name_methods(script, types));
    kt_put_format(out, "%s%s", opening, imports[api]);
    put_dispatch(script);
    for (struct entry *entry = script->entries, *end; entry < script->entries + script->count; entry = end)
        KT_TRY(put_method(script, entry, end = group_end(script, entry)));
    kt_put_text(out, printable);
    if (!script->options.is_quiet)
        kt_put_format(out, "%s%s", show_opening, show_closings[api]);
    kt_put_format(out, "%s%s", readers[api], closing);
    KT_NEED(!out->failed && !script->piece.failed);
    return NULL;
}

kt_error *put_python_script(struct kt_buffer *out, const kt_type *const *types, size_t count,
                            struct script_options options)
{
    struct script script = {.out = out, .options = options, .count = count};
    kt_error *error = put_script(&script, types);
    free(script.variables.items);
    kt_text_map_free(&script.taken);
    kt_buffer_free(&script.piece);
    kt_arena_free(&script.arena);
    return error;
}
