/* Declares a CTF trace's classes for writing. Numbers keep their sizes, but none is aligned to more than a
 * byte. */
#include "formats/ctf/writer/copy.h"

/* An earlier field that a later one could name. */
struct visible {
    const struct kt_ctf_class *class; /* NULL for one that only hides others */
    const char *path;
    const char *first_name;
    unsigned depth;
};

/* The fields of one structure. */
struct list {
    struct kt_ctf_field *fields;
    size_t count;
};

struct copier {
    struct kt_out_export *export;
    struct kt_map *remedies;
    KT_VECTOR(struct visible) visible;
    size_t scope_start; /* among those */
};

static kt_error *add_member(struct copier *copier, const struct kt_ctf_class *class, const char *name,
                            struct list *list);

/* With room for a tag before each, and for the pid and the task. */
static kt_error *start_list(struct copier *copier, size_t members, struct list *list)
{
    *list = (struct list){KT_NEW(&copier->export->arena, struct kt_ctf_field, 2 * members + 2), 0};
    KT_NEED(list->fields);
    return NULL;
}

/* The name by which the field in hand can refer to its length or tag, or NULL. */
static const char *path_to(const struct copier *copier, const struct kt_ctf_class *target, bool must_be_near)
{
    const struct visible *items = copier->visible.items;
    size_t at = copier->visible.count;
    while (at && items[at - 1].class != target)
        at--;
    if (at && must_be_near && (at <= copier->scope_start || items[at - 1].depth))
        return NULL;
    for (size_t later = at; at && later < copier->visible.count; later++)
        if (items[later].first_name != items[at - 1].first_name &&
            strcmp(items[later].first_name, items[at - 1].first_name) == 0)
            return NULL;
    return at && target ? items[at - 1].path : NULL;
}

static kt_error *copy_labels(struct copier *copier, const struct kt_label *labels, size_t count,
                             const struct kt_ctf_label **copies)
{
    struct kt_ctf_label *made = KT_NEW(&copier->export->arena, struct kt_ctf_label, count);
    KT_NEED(*copies = made);
    for (size_t i = 0; i < count; i++)
        made[i] = (struct kt_ctf_label){labels[i].name, labels[i].low, labels[i].high};
    return NULL;
}

static kt_error *copy_number(struct copier *copier, const struct kt_ctf_class *class,
                             struct kt_ctf_field *field)
{
    field->kind = class->is_signed ? KT_CTF_SIGNED : KT_CTF_UNSIGNED;
    field->bits = class->extent == KT_CTF_FIXED ? (unsigned)KT_MIN(class->length, 64) : 64;
    /* The default for the other sizes suits Babeltrace 1. */
    field->alignment = field->bits % 8 ? 8 : 0;
    field->base = class->base;
    if (class->kind == KT_CLASS_REAL) {
        field->kind = KT_CTF_REAL;
        field->bits = 8 * class->size;
    } else if (class->kind == KT_CLASS_BOOLEAN) {
        field->kind = KT_CTF_BOOLEAN;
        if (copier->export->writer->is_tsdl)
            KT_OUT_NOTICE(copier->export, "CTF 1.8 has no booleans: they are written as 0 and 1");
    } else if (class->kind == KT_CLASS_BIT_ARRAY) {
        field->base = 16;
        KT_OUT_NOTICE(copier->export,
                      "bit arrays and bit maps are written as integers, with no names for flags");
    } else if ((field->label_count = class->label_count)) {
        /* Metadata may label values that the field cannot hold. */
        struct kt_out_field narrow = {.kind = field->kind, .bits = field->bits};
        for (const struct kt_label *label = class->labels; label < class->labels + class->label_count;
             label++)
            if (!kt_out_fits(&narrow, label->low) || !kt_out_fits(&narrow, label->high))
                field->bits = 64;
        return copy_labels(copier, class->labels, class->label_count, &field->labels);
    }
    return NULL;
}

/* Whether CTF 1.8, which goes by labels, would choose this option for just the same values. */
static bool is_chosen_by_label(const struct kt_ctf_class *tag, const struct kt_ctf_class *option)
{
    size_t matches = 0;
    for (const struct kt_label *label = tag->labels; label < tag->labels + tag->label_count; label++) {
        if (strcmp(label->name, option->raw_name) != 0)
            continue;
        if (matches == option->choice_count || option->choices[matches].low != label->low ||
            option->choices[matches].high != label->high)
            return false;
        matches++;
    }
    return matches && matches == option->choice_count && kt_out_is_identifier(option->raw_name);
}

/* How the copy refers to the class's length or tag. NULL if it needs one of its own. */
static const char *reference_of(const struct copier *copier, const struct kt_ctf_class *class)
{
    bool is_tsdl = copier->export->writer->is_tsdl;
    const struct kt_ctf_class *target = class->target;
    const char *path = path_to(copier, target, is_tsdl && class->kind == KT_CLASS_VARIANT);
    if (!path || (class->kind == KT_CLASS_OPTIONAL && is_tsdl))
        return NULL;
    if (class->kind != KT_CLASS_VARIANT && class->kind != KT_CLASS_OPTIONAL)
        return is_tsdl && target->label_count ? NULL : path;
    for (size_t i = 0; class->kind == KT_CLASS_VARIANT && i < class->member_count; i++) {
        if (is_tsdl && class->members[i].choice_count && !is_chosen_by_label(target, &class->members[i]))
            return NULL;
        for (size_t other = 0; other < i; other++)
            if (kt_ctf_choices_overlap(&class->members[i], &class->members[other]))
                return NULL;
    }
    return path;
}

static bool needs_own_reference(const struct copier *copier, const struct kt_ctf_class *class)
{
    return class->extent == KT_CTF_LOCATED && class->kind != KT_CLASS_STRING && !reference_of(copier, class);
}

static kt_error *add_remedy(struct copier *copier, const struct kt_ctf_class *class, unsigned remedy)
{
    struct kt_map_slot *slot = kt_map_insert(copier->remedies, (uintptr_t) class);
    KT_NEED(slot);
    slot->number |= remedy;
    return NULL;
}

static kt_error *copy_class(struct copier *copier, const struct kt_ctf_class *class,
                            struct kt_ctf_field *field);

/* An element, an option or an optional's content: what has no structure to put a tag or a length in. */
static kt_error *copy_content(struct copier *copier, const struct kt_ctf_class *class,
                              struct kt_ctf_field *field)
{
    size_t visible = copier->visible.count;
    if (needs_own_reference(copier, class)) {
        struct list list;
        KT_TRY(start_list(copier, 1, &list));
        KT_TRY(add_remedy(copier, class, KT_OUT_WRAPPED));
        KT_TRY(add_member(copier, class, "value", &list));
        *field = (struct kt_ctf_field){field->name, KT_CTF_STRUCT, .members = list.fields,
                                       .member_count = list.count};
    } else {
        KT_TRY(copy_class(copier, class, field));
    }
    copier->visible.count = visible;
    return NULL;
}

static kt_error *name_option(struct copier *copier, const struct kt_ctf_class *option, bool has_own_tag,
                             struct list *options)
{
    bool is_tsdl = copier->export->writer->is_tsdl;
    const char *name = is_tsdl ? option->raw_name : option->name;
    /* Readers drop the underscore again. */
    if (is_tsdl && has_own_tag && (option->name[0] == '_' || !kt_out_is_identifier(name = option->name)))
        KT_NEED(name = kt_arena_format(&copier->export->arena, "_%s", option->name));
    KT_NEED(options->fields[options->count].name =
                kt_out_free_name(copier->export, name, options->fields, options->count));
    return NULL;
}

/* With no `depends_on`, the caller gives it a tag of its own. */
static kt_error *copy_options(struct copier *copier, const struct kt_ctf_class *class,
                              struct kt_ctf_field *field)
{
    struct list options;
    KT_TRY(start_list(copier, class->member_count, &options));
    for (const struct kt_ctf_class *option = class->members; option < class->members + class->member_count;
         option++) {
        struct kt_ctf_field *made = &options.fields[options.count];
        /* No tag chooses it, so no event has it. */
        if (field->depends_on && class->kind == KT_CLASS_VARIANT && !option->choice_count)
            continue;
        if (class->kind == KT_CLASS_VARIANT)
            KT_TRY(name_option(copier, option, !field->depends_on, &options));
        KT_TRY(copy_content(copier, option, made));
        if (field->depends_on && !copier->export->writer->is_tsdl && (made->tag_count = option->choice_count))
            KT_TRY(copy_labels(copier, option->choices, option->choice_count, &made->tags));
        options.count++;
    }
    field->members = options.fields;
    field->member_count = options.count;
    return NULL;
}

static kt_error *copy_struct(struct copier *copier, const struct kt_ctf_class *class,
                             struct kt_ctf_field *field)
{
    struct list list;
    KT_TRY(start_list(copier, class->member_count, &list));
    for (size_t i = 0; i < class->member_count; i++)
        KT_TRY(add_member(copier, &class->members[i], class->members[i].name, &list));
    field->kind = KT_CTF_STRUCT;
    field->members = list.fields;
    field->member_count = list.count;
    return NULL;
}

static kt_error *copy_class(struct copier *copier, const struct kt_ctf_class *class,
                            struct kt_ctf_field *field)
{
    static const struct kt_ctf_field byte = {.bits = 8, .base = 16};
    bool is_tsdl = copier->export->writer->is_tsdl, is_fixed = class->extent == KT_CTF_FIXED;
    if (kt_ctf_is_number(class))
        return copy_number(copier, class, field);
    if (class->kind == KT_CLASS_STRUCT)
        return copy_struct(copier, class, field);
    field->kind = KT_CTF_STRING;
    if (class->kind == KT_CLASS_STRING)
        return NULL;
    field->length = is_fixed ? class->length : 0;
    field->depends_on = is_fixed ? NULL : reference_of(copier, class);
    if (class->kind == KT_CLASS_BLOB) {
        if (is_fixed && !class->length)
            KT_OUT_NOTICE(copier->export, "a BLOB of no bytes is written as an empty array");
        else if (is_tsdl && !kt_ctf_setting(copier->export->schema, "kestrace_layout"))
            KT_OUT_NOTICE(copier->export, "CTF 1.8 has no BLOBs: they are written as arrays of bytes");
        field->kind = is_fixed && !class->length ? KT_CTF_ARRAY : KT_CTF_BYTES;
        field->members = &byte;
        field->member_count = 1;
        return NULL;
    }
    if (class->kind == KT_CLASS_OPTIONAL && is_tsdl)
        KT_OUT_NOTICE(copier->export,
                      "CTF 1.8 has no optional fields: they are written as arrays of one or none");
    field->kind = class->kind == KT_CLASS_VARIANT                ? KT_CTF_VARIANT
                  : class->kind == KT_CLASS_OPTIONAL && !is_tsdl ? KT_CTF_OPTIONAL
                  : is_fixed                                     ? KT_CTF_ARRAY
                                                                 : KT_CTF_SEQUENCE;
    return copy_options(copier, class, field);
}

/* Makes a finished member visible, and by way of it the fields inside it, which start at `inner`. */
static kt_error *reveal(struct copier *copier, const struct kt_ctf_class *class, const char *name,
                        size_t inner)
{
    for (struct visible *at = copier->visible.items + inner; inner < copier->visible.count; at++, inner++) {
        bool can_be_named = at->class && ++at->depth < KT_OUT_PATH_LIMIT && !strchr(name, '.') &&
                            !strchr(at->first_name, '.');
        at->class = can_be_named ? at->class : NULL;
        at->first_name = name;
        if (can_be_named)
            KT_NEED(at->path = kt_arena_format(&copier->export->arena, "%s.%s", name, at->path));
    }
    KT_NEED(KT_PUSH(&copier->visible, (struct visible){class, name, name, 0}));
    return NULL;
}

static kt_error *make_tag(struct copier *copier, struct kt_ctf_field *field, const struct list *list,
                          struct kt_ctf_field *tag)
{
    const char *name = kt_arena_format(&copier->export->arena, "_%s_tag", field->name);
    KT_NEED(name && (name = kt_out_free_name(copier->export, name, list->fields, list->count)));
    *tag = (struct kt_ctf_field){field->depends_on = name, .kind = KT_CTF_BOOLEAN};
    if (field->kind == KT_CTF_OPTIONAL)
        return NULL;
    struct kt_ctf_label *labels = KT_NEW(&copier->export->arena, struct kt_ctf_label, field->member_count);
    KT_NEED(labels);
    for (size_t i = 0; i < field->member_count; i++)
        labels[i] = (struct kt_ctf_label){field->members[i].name, i, i};
    *tag = (struct kt_ctf_field){name, .bits = 32, .labels = labels, .label_count = field->member_count};
    return NULL;
}

static kt_error *add_member(struct copier *copier, const struct kt_ctf_class *class, const char *name,
                            struct list *list)
{
    struct kt_ctf_field field = {.name = kt_out_free_name(copier->export, name, list->fields, list->count)};
    size_t inner = copier->visible.count;
    bool needs_own = needs_own_reference(copier, class);
    KT_NEED(field.name);
    KT_TRY(copy_class(copier, class, &field));
    bool needs_tag = needs_own && (field.kind == KT_CTF_VARIANT || field.kind == KT_CTF_OPTIONAL);
    if (needs_tag) {
        KT_TRY(add_remedy(copier, class, KT_OUT_TAGGED));
        KT_TRY(make_tag(copier, &field, list, &list->fields[list->count]));
        list->count++;
    }
    if (needs_own)
        KT_OUT_NOTICE(copier->export, "a field is added before '%s', for its %s", field.name,
                      needs_tag ? "tag" : "length");
    list->fields[list->count++] = field;
    return reveal(copier, class, field.name, inner);
}

static size_t size_of(const struct kt_ctf_class *scope)
{
    return scope ? scope->member_count : 0;
}

static kt_error *copy_shared_context(struct copier *copier, const struct kt_out_group *group,
                                     struct list *list)
{
    const struct kt_ctf_class *packet = group->class->scopes[KT_CTF_PACKET_CONTEXT];
    const struct kt_ctf_class *common = group->class->scopes[KT_CTF_COMMON_CONTEXT];
    KT_TRY(start_list(copier, size_of(packet) + size_of(common), list));
    for (size_t i = 0; i < KT_COUNT(kt_out_task_fields); i++) {
        if (i ? group->adds_task : group->adds_pid) {
            list->fields[list->count++] = kt_out_task_fields[i];
            KT_TRY(reveal(copier, NULL, kt_out_task_fields[i].name, copier->visible.count));
        }
    }
    for (size_t i = 0; i < size_of(packet); i++)
        if (kt_out_moves_to_context(group, &packet->members[i]))
            KT_TRY(add_member(copier, &packet->members[i], packet->members[i].name, list));
    for (size_t i = 0; i < size_of(common); i++)
        KT_TRY(add_member(copier, &common->members[i], common->members[i].name, list));
    return NULL;
}

/* Whether a header holds more than what finds and times events. */
static bool has_own_data(const struct kt_ctf_class *class)
{
    if (!class || class->roles || class->saves_to)
        return false;
    for (size_t i = 0; i < class->member_count; i++)
        if (has_own_data(&class->members[i]))
            return true;
    return !class->member_count && class->kind != KT_CLASS_STRUCT;
}

static bool has_member(const struct kt_ctf_class *scope, const char *name)
{
    return scope && kt_ctf_member(scope, name);
}

kt_error *kt_out_plan_copied_stream(struct kt_out_group *group, struct kt_ctf_stream_type_options *options)
{
    struct kt_map remedies = {0};
    struct copier copier = {.export = group->export, .remedies = &remedies};
    const struct kt_ctf_stream_class *class = group->class;
    /* A kernel trace's pids and tasks may have been learnt from events that are not selected. */
    const char *domain = kt_ctf_setting_text(group->export->schema, "domain");
    bool may_lose = !group->export->setup->is_whole && domain && strcmp(domain, "kernel") == 0;
    group->adds_pid = may_lose && !has_member(class->scopes[KT_CTF_COMMON_CONTEXT], "tid");
    group->adds_task = may_lose && !has_member(class->scopes[KT_CTF_COMMON_CONTEXT], "procname");
    if (has_own_data(class->scopes[KT_CTF_PACKET_HEADER]) || has_own_data(class->scopes[KT_CTF_EVENT_HEADER]))
        KT_OUT_NOTICE(group->export, "the tracer's own fields in packet and event headers are left out");
    if (!class->clock)
        KT_OUT_NOTICE(group->export, "events that have no clock are written with the time 0");
    else if (class->clock->frequency != KT_NS_PER_SECOND)
        KT_OUT_NOTICE(group->export, "the cycles of clock '%s' are written as nanoseconds",
                      class->clock->name);
    struct list list = {0};
    kt_error *error = copy_shared_context(&copier, group, &list);
    options->context = list.fields;
    options->context_count = list.count;
    kt_map_free(&remedies);
    free(copier.visible.items);
    return error;
}

static kt_error *copy_event(struct copier *copier, struct kt_out_plan *plan, const kt_type *type)
{
    const struct kt_ctf_event_class *class = kt_ctf_class_of(type);
    struct kt_ctf_field context = {0}, payload = {0};
    struct list shared;
    /* Again, to learn what the other two can refer to. */
    KT_TRY(copy_shared_context(copier, plan->group, &shared));
    copier->scope_start = copier->visible.count;
    if (class->scopes[KT_CTF_EVENT_CONTEXT])
        KT_TRY(copy_struct(copier, class->scopes[KT_CTF_EVENT_CONTEXT], &context));
    copier->scope_start = copier->visible.count;
    if (class->scopes[KT_CTF_PAYLOAD])
        KT_TRY(copy_struct(copier, class->scopes[KT_CTF_PAYLOAD], &payload));
    int log_level = (int)class->log_level;
    struct kt_ctf_event_type_options options = {sizeof(options),
                                                class->name && *class->name ? class->name : type->name,
                                                payload.members,
                                                payload.member_count,
                                                context.members,
                                                context.member_count,
                                                class->has_log_level ? &log_level : NULL,
                                                class->emf_uri};
    return kt_ctf_stream_type_add_event(plan->group->type, &options, &plan->type);
}

kt_error *kt_out_plan_copy(struct kt_out_plan *plan, const kt_type *type)
{
    struct copier copier = {.export = plan->group->export, .remedies = &plan->remedies};
    kt_error *error = copy_event(&copier, plan, type);
    free(copier.visible.items);
    return error;
}
