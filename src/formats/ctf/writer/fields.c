#include "formats/ctf/writer/fields.h"

/* A structure whose members are being declared. Its `member_count` is of those that are complete. */
struct enclosing {
    const struct kt_out_field *structure;
    const struct enclosing *outer;
    unsigned depth;
};

struct declarer {
    struct kt_out_layout *layout;
    enum kt_out_scope scope;
    struct kt_arena *arena;
    const struct enclosing *enclosing;
    unsigned depth;
};

static kt_error *declare(struct declarer *declarer, const struct kt_ctf_field *given, const char *name,
                         struct kt_out_field *field);

bool kt_out_is_word(const char *name)
{
    const char *end = name;
    while (kt_is_word(*end))
        end++;
    return end > name && !*end;
}

bool kt_out_is_identifier(const char *name)
{
    static const char keywords[] =
        "align callsite char clock const double enum env event float floating_point int "
        "integer long short signed stream string struct trace typealias typedef "
        "unsigned variant void _Bool _Complex _Imaginary";
    return kt_out_is_word(name) && !kt_is_digit(name[0]) && !kt_span_is_among(kt_span_of(name), keywords);
}

static const struct kt_out_field *member_named(const struct kt_out_field *parent, struct kt_span name)
{
    for (size_t i = 0; i < parent->member_count; i++)
        if (kt_span_is(name, parent->members[i].name))
            return &parent->members[i];
    return NULL;
}

static bool follow(const struct kt_out_field *from, const char *path, struct kt_out_reference *reference)
{
    struct kt_span rest = kt_span_of(path);
    /* CTF 2 allows a dot within a name. */
    reference->path[0] = reference->target = member_named(from, rest);
    reference->path_length = reference->target != NULL;
    if (reference->target)
        return true;
    while (rest.size && from && from->kind == KT_CTF_STRUCT && reference->path_length < KT_OUT_PATH_LIMIT)
        from = reference->path[reference->path_length++] = member_named(from, kt_span_cut(&rest, '.'));
    reference->target = from;
    return from && !rest.size && reference->path_length;
}

/* Makes a path that starts at `from` start at the scope's root, if only structures lie between them. */
static void start_at_root(const struct enclosing *from, struct kt_out_reference *reference)
{
    unsigned outer_count = 0;
    for (const struct enclosing *at = from; at->outer; at = at->outer)
        outer_count++;
    if (from->depth != outer_count + 1 || reference->path_length + outer_count > KT_OUT_PATH_LIMIT)
        return;
    for (unsigned i = reference->path_length; i-- > 0;)
        reference->path[outer_count + i] = reference->path[i];
    reference->path_length += outer_count;
    for (; from->outer; from = from->outer)
        reference->path[--outer_count] = from->structure;
    reference->is_absolute = true;
}

static bool search(const struct declarer *declarer, const char *path, bool is_tag,
                   struct kt_out_reference *reference)
{
    reference->scope = declarer->scope;
    for (const struct enclosing *at = declarer->enclosing; at; at = at->outer, reference->levels_up++) {
        if (!follow(at->structure, path, reference))
            continue;
        /* Babeltrace 1 finds only a sibling by a relative path. A tag can have no other kind. */
        if (declarer->layout->is_tsdl && !is_tag &&
            (at->depth != declarer->depth || reference->path_length > 1))
            start_at_root(at, reference);
        return true;
    }
    reference->is_absolute = true;
    while (reference->scope-- > 0)
        if (follow(declarer->layout->scopes[reference->scope], path, reference))
            return true;
    return false;
}

static kt_error *resolve(const struct declarer *declarer, const char *path, struct kt_out_field *field)
{
    struct kt_out_reference *reference = KT_NEW(declarer->arena, struct kt_out_reference, 1);
    KT_NEED(reference);
    field->reference = reference;
    bool is_tag = field->kind == KT_CTF_VARIANT || field->kind == KT_CTF_OPTIONAL;
    if (!path)
        return KT_OUT_REFUSE(field, "it needs an earlier field for its %s", is_tag ? "tag" : "length");
    if (!search(declarer, path, is_tag, reference))
        return KT_OUT_REFUSE(field, "no field '%s' comes before it", path);
    const struct kt_out_field *target = reference->target;
    if (is_tag &&
        (!kt_out_is_integer(target) || (target->kind == KT_CTF_BOOLEAN && field->kind == KT_CTF_VARIANT)))
        return KT_OUT_REFUSE(field, "its tag '%s' is not an integer", path);
    if (is_tag && declarer->layout->is_tsdl && (reference->is_absolute || reference->path_length > 1))
        return KT_OUT_REFUSE(field, "in CTF 1.8 its tag '%s' must be a member of a structure around it",
                             path);
    if (!is_tag && (target->kind != KT_CTF_UNSIGNED || (target->label_count && declarer->layout->is_tsdl)))
        return KT_OUT_REFUSE(field, "its length '%s' is not a plain unsigned integer", path);
    return NULL;
}

static kt_error *copy_labels(struct kt_arena *arena, const struct kt_ctf_field *given,
                             struct kt_out_field *field)
{
    field->label_count = given->label_count;
    KT_NEED(field->labels = KT_NEW(arena, struct kt_ctf_label, given->label_count));
    for (size_t i = 0; i < given->label_count; i++) {
        struct kt_ctf_label label = given->labels[i];
        if (!label.name)
            return KT_OUT_REFUSE(field, "a label has no name");
        if (!kt_out_fits(field, label.low) || !kt_out_fits(field, label.high))
            return KT_OUT_REFUSE(field, "the range of label '%s' does not fit in %u bits", label.name,
                                 field->bits);
        if (!kt_out_at_most(field, label.low, label.high))
            return KT_OUT_REFUSE(field, "the range of label '%s' ends before it starts", label.name);
        KT_NEED(label.name = kt_arena_text(arena, kt_span_of(label.name)));
        field->labels[i] = label;
    }
    return NULL;
}

static kt_error *declare_number(struct declarer *declarer, const struct kt_ctf_field *given,
                                struct kt_out_field *field)
{
    field->bits = given->bits ? given->bits : field->kind == KT_CTF_BOOLEAN ? 8 : 64;
    /* Babeltrace 1 aborts on an aligned integer of 24, 40, 48 or 56 bits. */
    field->alignment = given->alignment                                              ? given->alignment
                       : field->bits % 8 == 0 && kt_is_integer_size(field->bits / 8) ? 8
                                                                                     : 1;
    field->big_endian =
        given->byte_order ? given->byte_order == KT_CTF_BIG_ENDIAN : declarer->layout->big_endian;
    if (field->kind == KT_CTF_REAL)
        return field->bits == 32 || field->bits == 64 ? NULL
                                                      : KT_OUT_REFUSE(field, "a real has 32 or 64 bits");
    if (field->bits > 64)
        return KT_OUT_REFUSE(field, "an integer has at most 64 bits");
    field->slot = declarer->layout->slot_count++;
    field->base = 10;
    if (field->kind == KT_CTF_BOOLEAN)
        return NULL;
    field->base = given->base ? given->base : 10;
    if (field->base != 2 && field->base != 8 && field->base != 10 && field->base != 16)
        return KT_OUT_REFUSE(field, "its base must be 2, 8, 10 or 16");
    field->is_character = given->is_character;
    return given->label_count ? copy_labels(declarer->arena, given, field) : NULL;
}

static bool varies_in_length(const struct kt_ctf_field *given)
{
    return given->kind == KT_CTF_SEQUENCE || (given->kind == KT_CTF_BYTES && !given->length);
}

static kt_error *add_member(struct declarer *declarer, const struct kt_ctf_field *given,
                            struct kt_out_field *parent)
{
    if (!given->name || !*given->name)
        return kt_fail(KT_BAD_USAGE, "a field has no name");
    if (member_named(parent, kt_span_of(given->name)))
        return KT_OUT_REFUSE(given, "another field has that name");
    if (declarer->layout->is_tsdl && !kt_out_is_word(given->name))
        return KT_OUT_REFUSE(given, "in CTF 1.8 a name has only letters, digits and underscores");
    const char *name = kt_arena_text(declarer->arena, kt_span_of(given->name));
    KT_NEED(name);
    KT_TRY(declare(declarer, given, name, &parent->members[parent->member_count]));
    parent->member_count++;
    return NULL;
}

static kt_error *add_implied_length(struct declarer *declarer, struct kt_ctf_field *sequence,
                                    struct kt_out_field *parent)
{
    const char *name = kt_arena_format(declarer->arena, "_%s_length", sequence->name);
    KT_NEED(name);
    KT_TRY(add_member(declarer, &(struct kt_ctf_field){.name = name, .bits = 32}, parent));
    parent->members[parent->member_count - 1].is_implied = true;
    sequence->depends_on = name;
    return NULL;
}

static kt_error *declare_struct(struct declarer declarer, const struct kt_ctf_field *given,
                                struct kt_out_field *field)
{
    struct enclosing enclosing = {field, declarer.enclosing, declarer.depth};
    declarer.enclosing = &enclosing;
    size_t room = field->value_count = given->member_count;
    for (size_t i = 0; i < given->member_count; i++)
        room += varies_in_length(&given->members[i]);
    KT_NEED(field->members = KT_NEW(declarer.arena, struct kt_out_field, room));
    for (size_t i = 0; i < given->member_count; i++) {
        struct kt_ctf_field member = given->members[i];
        if (varies_in_length(&member) && !member.depends_on && member.name)
            KT_TRY(add_implied_length(&declarer, &member, field));
        KT_TRY(add_member(&declarer, &member, field));
    }
    field->alignment = KT_MAX(given->alignment, 1);
    for (size_t i = 0; i < field->member_count; i++)
        field->alignment = KT_MAX(field->alignment, field->members[i].alignment);
    return NULL;
}

static kt_error *declare_array(struct declarer *declarer, const struct kt_ctf_field *given,
                               struct kt_out_field *field)
{
    if (given->member_count != 1)
        return KT_OUT_REFUSE(field, "it must have exactly one member");
    KT_NEED(field->members = KT_NEW(declarer->arena, struct kt_out_field, 1));
    KT_TRY(declare(declarer, given->members, field->name, field->members));
    field->member_count = 1;
    field->alignment = field->members->alignment;
    return NULL;
}

static kt_error *add_choices(struct kt_out_field *field, const struct kt_ctf_field *given,
                             const struct kt_out_field *option)
{
    const struct kt_out_field *tag = field->reference->target;
    const struct kt_ctf_label *ranges = given->tag_count ? given->tags : tag->labels;
    size_t earlier = field->choice_count;
    if (tag->kind == KT_CTF_BOOLEAN) {
        field->choices[field->choice_count++] = (struct kt_out_choice){1, 1, option};
        return NULL;
    }
    for (size_t i = 0; i < (given->tag_count ? given->tag_count : tag->label_count); i++) {
        if (!given->tag_count && strcmp(ranges[i].name, option->name) != 0)
            continue;
        for (const struct kt_out_choice *other = field->choices; other < field->choices + earlier; other++)
            if (kt_out_at_most(tag, other->low, ranges[i].high) &&
                kt_out_at_most(tag, ranges[i].low, other->high))
                return KT_OUT_REFUSE(field, "one tag selects both '%s' and '%s'", other->option->name,
                                     option->name);
        field->choices[field->choice_count++] = (struct kt_out_choice){ranges[i].low, ranges[i].high, option};
    }
    if (field->choice_count == earlier)
        return KT_OUT_REFUSE(field, "its tag '%s' has no label '%s'", tag->name, option->name);
    return NULL;
}

static kt_error *start_choices(struct declarer *declarer, const struct kt_ctf_field *given,
                               struct kt_out_field *field)
{
    KT_TRY(resolve(declarer, given->depends_on, field));
    size_t room = field->reference->target->label_count + 1;
    for (size_t i = 0; i < given->member_count; i++)
        room += given->members[i].tag_count;
    KT_NEED(field->choices = KT_NEW(declarer->arena, struct kt_out_choice, room));
    field->alignment = 1;
    return NULL;
}

static kt_error *declare_variant(struct declarer *declarer, const struct kt_ctf_field *given,
                                 struct kt_out_field *field)
{
    if (!given->member_count)
        return KT_OUT_REFUSE(field, "a variant needs a member");
    KT_TRY(start_choices(declarer, given, field));
    KT_NEED(field->members = KT_NEW(declarer->arena, struct kt_out_field, given->member_count));
    for (size_t i = 0; i < given->member_count; i++) {
        const struct kt_ctf_field *option = &given->members[i];
        KT_TRY(add_member(declarer, option, field));
        /* An underscore would keep it from matching its label. */
        if (declarer->layout->is_tsdl && !kt_out_is_identifier(option->name))
            return KT_OUT_REFUSE(field, "in CTF 1.8 a variant's member cannot be called '%s'", option->name);
        if (declarer->layout->is_tsdl && option->tag_count)
            return KT_OUT_REFUSE(field, "in CTF 1.8 only labels can select a variant's member");
        KT_TRY(add_choices(field, option, &field->members[i]));
    }
    return NULL;
}

static kt_error *declare_optional(struct declarer *declarer, const struct kt_ctf_field *given,
                                  struct kt_out_field *field)
{
    if (declarer->layout->is_tsdl)
        return KT_OUT_REFUSE(field, "CTF 1.8 has no optional fields");
    KT_TRY(declare_array(declarer, given, field));
    KT_TRY(start_choices(declarer, given, field));
    return add_choices(field, given->members, field->members);
}

static kt_error *declare(struct declarer *declarer, const struct kt_ctf_field *given, const char *name,
                         struct kt_out_field *field)
{
    *field =
        (struct kt_out_field){.name = name, .kind = given->kind, .alignment = 8, .length = given->length};
    struct declarer inner = *declarer;
    if (++inner.depth > KT_OUT_DEPTH_LIMIT)
        return KT_OUT_REFUSE(field, "it is nested more than %d deep", KT_OUT_DEPTH_LIMIT);
    if ((given->alignment & (given->alignment - 1)) || given->alignment > KT_OUT_ALIGNMENT_LIMIT)
        return KT_OUT_REFUSE(field, "its alignment must be a power of two, up to %d", KT_OUT_ALIGNMENT_LIMIT);
    if (varies_in_length(given))
        KT_TRY(resolve(declarer, given->depends_on, field));
    switch (given->kind) {
    case KT_CTF_UNSIGNED:
    case KT_CTF_SIGNED:
    case KT_CTF_BOOLEAN:
    case KT_CTF_REAL:
        return declare_number(declarer, given, field);
    case KT_CTF_STRING:
    case KT_CTF_BYTES:
        return NULL;
    case KT_CTF_STRUCT:
        return declare_struct(inner, given, field);
    case KT_CTF_ARRAY:
    case KT_CTF_SEQUENCE:
        return declare_array(&inner, given, field);
    case KT_CTF_VARIANT:
        return declare_variant(&inner, given, field);
    case KT_CTF_OPTIONAL:
        return declare_optional(&inner, given, field);
    }
    return KT_OUT_REFUSE(field, "there is no kind %d", (int)given->kind);
}

kt_error *kt_out_declare_scope(struct kt_out_layout *layout, enum kt_out_scope scope,
                               const struct kt_ctf_field *fields, size_t count, struct kt_arena *arena)
{
    struct declarer declarer = {.layout = layout, .scope = scope, .arena = arena};
    struct kt_ctf_field given = {.kind = KT_CTF_STRUCT, .members = fields, .member_count = count};
    struct kt_out_field *root = KT_NEW(arena, struct kt_out_field, 1);
    KT_NEED(root);
    layout->scopes[scope] = root;
    return declare(&declarer, &given, "", root);
}
