/*
 * Finds the fields that lengths and selectors name. Fields with one path share a register: they can only be
 * options of one variant, or belong to different events, so the one decoded last is the one that is meant.
 */
#include "formats/ctf/metadata/parsing.h"

#define NOT_OPEN SIZE_MAX
/* Following a step takes about as long as comparing this many names. */
#define STEP_COST 8

/* The names of the members of structures that lead from a scope to a field, the last first. */
struct path {
    const struct path *parent; /* NULL for the scope itself */
    const char *name;          /* NULL for a step that does not count: into an option or an element */
};

/* A class that encloses the dependent field, and the member of it that does. */
struct frame {
    struct kt_ctf_class *class;
    size_t current;
    const struct path *path;
};

struct resolver {
    struct kt_ctf_schema *schema;
    struct kt_ctf_class *const *scopes;
    enum kt_ctf_scope scope;
    struct frame frames[KT_CTF_DEPTH_LIMIT + 1];
    size_t depth;
    struct kt_ctf_class *dependent;
    size_t names_seen; /* in the search for its target */
};

static kt_error *fail(const struct resolver *resolver, const char *problem)
{
    const struct kt_ctf_class *dependent = resolver->dependent;
    bool is_choice = dependent->kind == KT_CLASS_VARIANT || dependent->kind == KT_CLASS_OPTIONAL;
    return KT_CTF_FAIL(dependent->line, "the %s '%s' %s", is_choice ? "selector" : "length",
                       dependent->location->names[dependent->location->count - 1], problem);
}

/* Among the first `count`. The raw spelling comes first. */
static size_t find_member(struct resolver *resolver, const struct kt_ctf_class *class, size_t count,
                          const char *name)
{
    for (size_t i = 0; i < count; i++, resolver->names_seen++)
        if (strcmp(class->members[i].raw_name, name) == 0)
            return i;
    for (size_t i = 0; i < count; i++)
        if (strcmp(class->members[i].name, name) == 0)
            return i;
    return SIZE_MAX;
}

static const struct path scope_paths[KT_CTF_SCOPE_COUNT] = {{.name = "0"}, {.name = "1"}, {.name = "2"},
                                                            {.name = "3"}, {.name = "4"}, {.name = "5"}};

static struct path path_of(const struct kt_ctf_class *parent, const struct path *path, size_t member)
{
    return (struct path){path, parent->kind == KT_CLASS_STRUCT ? parent->members[member].raw_name : NULL};
}

/* NULL if memory ran out. */
static struct kt_text_entry *intern_path(struct kt_text_map *paths, const struct path *path)
{
    struct kt_text_entry *parent = path->parent ? intern_path(paths, path->parent) : NULL;
    return !path->name || (path->parent && !parent)
               ? parent
               : kt_text_map_insert(paths, (uintptr_t)parent, kt_span_of(path->name));
}

static kt_error *parse_target(struct resolver *resolver, struct kt_ctf_class *target, const struct path *path)
{
    struct kt_ctf_class *dependent = resolver->dependent;
    const struct kt_ctf_class *first = dependent->target;
    bool is_choice = dependent->kind == KT_CLASS_VARIANT || dependent->kind == KT_CLASS_OPTIONAL;
    if (!is_choice && (target->kind != KT_CLASS_INTEGER || target->is_signed))
        return fail(resolver, "is not an unsigned integer");
    if (target->kind != KT_CLASS_INTEGER &&
        (target->kind != KT_CLASS_BOOLEAN || dependent->kind != KT_CLASS_OPTIONAL))
        return fail(resolver, "is not an integer");
    if (first && (first->kind != target->kind || first->is_signed != target->is_signed ||
                  (is_choice && resolver->schema->major == 1)))
        return fail(resolver, "names several fields that differ");
    struct kt_text_entry *slot = intern_path(&resolver->schema->paths, path);
    KT_NEED(slot);
    if (!slot->number)
        slot->number = ++resolver->schema->register_count;
    target->saves_to = dependent->reads_from = (uint32_t)slot->number;
    dependent->target = first ? first : target;
    return NULL;
}

/* `open` is the class's place among the frames, if it is being decoded. `step` counts the names followed. */
static kt_error *follow(struct resolver *resolver, struct kt_ctf_class *class, const struct path *path,
                        size_t open, size_t step)
{
    const struct kt_ctf_location *location = resolver->dependent->location;
    const char *name = step < location->count ? location->names[step] : NULL;
    resolver->names_seen += STEP_COST;
    if (open == resolver->depth)
        return fail(resolver, "is the field itself");
    size_t current = open == NOT_OPEN ? SIZE_MAX : resolver->frames[open].current, first = 0, last = 0;
    if (class->kind == KT_CLASS_STRUCT && name) {
        first = last = find_member(resolver, class, class->member_count, name);
        if (first == SIZE_MAX || first > current)
            return fail(resolver, "is not an earlier field");
        step++;
    } else if (class->kind == KT_CLASS_VARIANT || class->kind == KT_CLASS_OPTIONAL) {
        /* In TSDL a path may name the option, too. */
        size_t named = name && resolver->schema->major == 1
                           ? find_member(resolver, class, class->member_count, name)
                           : SIZE_MAX;
        bool is_named =
            named != SIZE_MAX && (open == NOT_OPEN || named == current) &&
            (class->members[named].kind != KT_CLASS_STRUCT || !kt_ctf_member(&class->members[named], name));
        first = is_named ? named : open == NOT_OPEN ? 0 : current;
        last = is_named || open != NOT_OPEN ? first : class->member_count - 1;
        step += is_named;
        class->holds_target |= open == NOT_OPEN;
    } else if (class->kind != KT_CLASS_ARRAY) {
        return name ? fail(resolver, "is not an earlier field") : parse_target(resolver, class, path);
    } else if (open == NOT_OPEN) {
        return fail(resolver, "lies in an array that is not being read");
    }
    for (size_t i = first; i <= last; i++) {
        struct path below = path_of(class, path, i);
        KT_TRY(follow(resolver, &class->members[i], &below, i == current ? open + 1 : NOT_OPEN, step));
    }
    return NULL;
}

static kt_error *follow_from_scope(struct resolver *resolver, enum kt_ctf_scope scope)
{
    if (scope > resolver->scope || !resolver->scopes[scope])
        return fail(resolver, "lies in a scope that is absent, or comes later");
    return follow(resolver, resolver->scopes[scope], &scope_paths[scope],
                  scope == resolver->scope ? 0 : NOT_OPEN, 0);
}

/* CTF 2 counts the structures to leave. TSDL takes the nearest that has the name, and then earlier scopes. */
static kt_error *follow_relative(struct resolver *resolver)
{
    const struct kt_ctf_location *location = resolver->dependent->location;
    bool searches = resolver->schema->major == 1;
    unsigned ups = location->ups;
    for (size_t at = resolver->depth; at-- > 0;) {
        const struct frame *frame = &resolver->frames[at];
        if (frame->class->kind != KT_CLASS_STRUCT)
            continue;
        size_t found =
            find_member(resolver, frame->class, frame->current + (location->count > 1), location->names[0]);
        bool is_here = found != SIZE_MAX &&
                       (!location->is_bound || frame->class->members[found].raw_name == location->names[0]);
        if (searches ? is_here : !ups--)
            return follow(resolver, frame->class, frame->path, at, 0);
    }
    for (enum kt_ctf_scope scope = resolver->scope; searches && scope-- > 0;) {
        const struct kt_ctf_class *root = resolver->scopes[scope];
        if (root && find_member(resolver, root, root->member_count, location->names[0]) != SIZE_MAX)
            return follow_from_scope(resolver, scope);
    }
    return fail(resolver, "is not an earlier field");
}

static size_t find_labels(const struct kt_ctf_class *tag, const char *name, struct kt_label *found)
{
    size_t count = 0;
    for (size_t i = 0; i < tag->label_count; i++) {
        if (strcmp(tag->labels[i].name, name) != 0)
            continue;
        if (found)
            found[count] = tag->labels[i];
        count++;
    }
    return count;
}

/* TSDL chooses an option by the label of its tag. */
static kt_error *match_labels(struct resolver *resolver, struct kt_ctf_class *variant)
{
    const struct kt_ctf_class *tag = variant->target;
    if (!tag->label_count)
        return fail(resolver, "is not an enumeration");
    for (struct kt_ctf_class *option = variant->members; option < variant->members + variant->member_count;
         option++) {
        const char *label = find_labels(tag, option->raw_name, NULL) ? option->raw_name : option->name;
        KT_TRY(kt_ctf_charge(resolver->schema, variant->line, find_labels(tag, label, NULL)));
        KT_TRY(kt_ctf_charge_search(resolver->schema, variant->line, tag->label_count));
        struct kt_label *choices =
            KT_NEW(&resolver->schema->arena, struct kt_label, find_labels(tag, label, NULL));
        KT_NEED(choices);
        option->choices = choices;
        option->choice_count = find_labels(tag, label, choices);
    }
    return NULL;
}

static kt_error *resolve_one(struct resolver *resolver, struct kt_ctf_class *class)
{
    if (!class->location)
        return KT_CTF_FAIL(class->line, "a variant needs a tag where it is used");
    resolver->dependent = class;
    resolver->names_seen = 0;
    KT_TRY(class->location->origin == KT_CTF_SCOPE_COUNT
               ? follow_relative(resolver)
               : follow_from_scope(resolver, class->location->origin));
    KT_TRY(kt_ctf_charge_search(resolver->schema, class->line, resolver->names_seen));
    KT_ASSUME(class->target);
    if (class->kind == KT_CLASS_VARIANT && resolver->schema->major == 1)
        return match_labels(resolver, class);
    if (class->kind != KT_CLASS_OPTIONAL)
        return NULL;
    static const struct kt_label is_true = {NULL, 1, UINT64_MAX};
    if (class->target->kind == KT_CLASS_BOOLEAN) {
        class->members->choices = &is_true;
        class->members->choice_count = 1;
    }
    return class->members->choice_count ? NULL : fail(resolver, "is an integer, so it needs ranges");
}

static kt_error *visit(struct resolver *resolver, struct kt_ctf_class *class, const struct path *path)
{
    if (class->extent == KT_CTF_LOCATED)
        KT_TRY(resolve_one(resolver, class));
    struct frame *frame = &resolver->frames[resolver->depth++];
    for (*frame = (struct frame){class, 0, path}; frame->current < class->member_count; frame->current++) {
        struct path below = path_of(class, path, frame->current);
        KT_TRY(visit(resolver, &class->members[frame->current], &below));
    }
    resolver->depth--;
    return NULL;
}

kt_error *kt_ctf_resolve(struct kt_ctf_schema *schema, struct kt_ctf_class *const *scopes,
                         enum kt_ctf_scope scope)
{
    struct resolver resolver = {.schema = schema, .scopes = scopes, .scope = scope};
    return visit(&resolver, scopes[scope], &scope_paths[scope]);
}
