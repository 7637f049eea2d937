#include "engine/filter/condition.h"

#define LABEL_LIMIT 256

struct binding {
    struct kt_conditions *store;
    const kt_type *type;
    struct kt_term *comparison; /* the one being bound, which takes the blame for a misfit */
    bool no_memory;
};

static const struct kt_condition never = {.kind = KT_IF_NEVER};

static const struct kt_condition *keep(struct kt_conditions *store, struct kt_condition condition)
{
    condition.needs_name |=
        (condition.a && condition.a->needs_name) || (condition.b && condition.b->needs_name);
    return kt_arena_copy(&store->arena, &condition, sizeof(condition));
}

const struct kt_condition *kt_condition_join(struct kt_conditions *store, enum kt_operator operation,
                                             const struct kt_condition *a, const struct kt_condition *b)
{
    return keep(store,
                (struct kt_condition){.kind = operation == KT_OP_AND ? KT_IF_AND : KT_IF_OR, .a = a, .b = b});
}

const struct kt_condition *kt_condition_negate(struct kt_conditions *store,
                                               const struct kt_condition *condition)
{
    return keep(store, (struct kt_condition){.kind = KT_IF_NOT, .a = condition});
}

/* From here on, NULL is an operand or a comparison that does not fit the type. */
static const struct kt_condition *make(struct binding *binding, struct kt_condition condition)
{
    const struct kt_condition *made = keep(binding->store, condition);
    binding->no_memory |= !made;
    return made;
}

static const struct kt_condition *misfit(struct binding *binding, const char *reason)
{
    binding->comparison->misfit = reason;
    return NULL;
}

static bool is_text(const struct kt_condition *operand)
{
    return operand->kind >= KT_OF_TEXT;
}

static void suggest_field(struct binding *binding, struct kt_term *name)
{
    static const char *const of_every_event[] = {"COMM", "CPU", "PID"};
    name->suggestion.wanted = name->text;
    name->suggestion_kind = "field";
    for (size_t i = binding->type->field_count; i-- > 0;)
        kt_suggest(&name->suggestion, binding->type->fields[i].name);
    for (size_t i = 0; i < KT_COUNT(of_every_event); i++)
        kt_suggest(&name->suggestion, of_every_event[i]);
}

static const struct kt_condition *bind_operand(struct binding *binding, struct kt_term *term);

static bool is_real(const struct kt_condition *operand)
{
    return operand->kind == KT_OF_REAL || kt_is_real_field(operand);
}

/* From the end, since an inner context hides an outer one. */
static const kt_field *find_among(struct kt_term *name, const kt_field *fields, size_t count,
                                  const char *kind)
{
    name->suggestion.wanted = name->text;
    name->suggestion_kind = kind;
    while (count-- > 0) {
        if (kt_span_is(name->text, fields[count].name)) {
            name->was_bound = true;
            return &fields[count];
        }
        kt_suggest(&name->suggestion, fields[count].name);
    }
    return NULL;
}

/* A field, or a part of one, of any kind. */
static const struct kt_condition *bind_path(struct binding *binding, struct kt_term *term)
{
    const kt_type *type = binding->type;
    struct kt_condition path = {.kind = KT_OF_FIELD};
    if (term->kind == KT_TERM_NAME) {
        path.field = kt_type_field_named(type, term->text);
        term->was_bound |= !!path.field;
        if (!path.field)
            suggest_field(binding, term);
    } else if (term->kind == KT_TERM_CONTEXT) {
        path.field = find_among(term, type->fields, type->common_count, "context");
    } else if (!(path.a = bind_path(binding, term->a))) {
        return NULL;
    } else if (term->kind == KT_TERM_MEMBER) {
        if (!path.a->field || path.a->field->kind != KT_STRUCT)
            return misfit(binding, "only a structure or a variant has members");
        path.kind = KT_OF_MEMBER;
        path.field = find_among(term, path.a->field->members, path.a->field->member_count, "member");
    } else {
        const kt_field *array = path.a->field;
        if (!(path.b = bind_operand(binding, term->b)))
            return NULL;
        if (!array || array->kind != KT_ARRAY || is_text(path.b) || is_real(path.b))
            return misfit(binding, "only an array takes an index, and that must be a number");
        path.kind = KT_OF_ITEM;
        path.field = array->members;
        path.is_signed = !path.field && (array->is_signed || array->item_size < 8);
    }
    const kt_field *field = path.field;
    /* Whatever is narrower than 64 bits fits in a signed number. */
    path.is_signed |= field && (field->kind == KT_SIGNED || (field->size && field->size < 8));
    return field || path.kind == KT_OF_ITEM ? make(binding, path) : NULL;
}

static const struct kt_condition *bind_value(struct binding *binding, struct kt_term *term)
{
    const struct kt_condition *path = bind_path(binding, term);
    if (!path || !path->field || kt_field_is_integer(path->field) || path->field->kind == KT_REAL)
        return path;
    if (path->field->kind == KT_STRUCT)
        return misfit(binding, "a structure cannot be compared; name a member, as in position.x");
    if (path->field->kind != KT_STRING)
        return misfit(binding,
                      "only numbers and strings can be compared; give an array an index, as in args[0]");
    return make(binding, path->kind == KT_OF_FIELD
                             ? (struct kt_condition){.kind = KT_OF_STRING_FIELD, .field = path->field}
                             : (struct kt_condition){.kind = KT_OF_INNER_STRING, .a = path});
}

static const struct kt_condition *bind_name(struct binding *binding, struct kt_term *term)
{
    enum kt_condition_kind kind = kt_span_is(term->text, "COMM")  ? KT_OF_TASK
                                  : kt_span_is(term->text, "CPU") ? KT_OF_CPU
                                  : kt_span_is(term->text, "PID") ? KT_OF_PID
                                                                  : KT_OF_FIELD;
    if (kind == KT_OF_FIELD || kt_type_field_named(binding->type, term->text))
        return bind_value(binding, term);
    term->was_bound = true;
    return make(binding,
                (struct kt_condition){.kind = kind, .is_signed = true, .needs_name = kind == KT_OF_TASK});
}

static const struct kt_condition *bind_operand(struct binding *binding, struct kt_term *term)
{
    if (term->kind == KT_TERM_NUMBER)
        return make(binding,
                    (struct kt_condition){.kind = KT_OF_NUMBER,
                                          .low = term->number,
                                          .is_signed = term->is_negative || term->number <= INT64_MAX});
    if (term->kind == KT_TERM_STRING)
        return make(binding, (struct kt_condition){.kind = KT_OF_TEXT, .text = term->text});
    if (term->kind == KT_TERM_NAME)
        return bind_name(binding, term);
    if (term->kind == KT_TERM_REAL)
        return make(binding, (struct kt_condition){.kind = KT_OF_REAL, .real = term->real});
    if (term->kind == KT_TERM_CONTEXT || term->kind == KT_TERM_MEMBER || term->kind == KT_TERM_ITEM)
        return bind_value(binding, term);
    if (term->kind != KT_TERM_BINARY || kt_is_comparison(term->operation) || term->operation >= KT_OP_AND)
        return misfit(binding, "a comparison cannot be used as a value");
    const struct kt_condition *a = bind_operand(binding, term->a), *b = bind_operand(binding, term->b);
    if (!a || !b)
        return NULL;
    if (is_text(a) || is_text(b))
        return misfit(binding, "arithmetic needs numbers, not strings");
    if (is_real(a) || is_real(b))
        return misfit(binding, "arithmetic needs whole numbers");
    bool is_signed = term->operation == KT_OP_SUBTRACT || (a->is_signed && b->is_signed);
    return make(
        binding,
        (struct kt_condition){
            .kind = KT_OF_ARITHMETIC, .operation = term->operation, .is_signed = is_signed, .a = a, .b = b});
}

/* Finds whether some text can be put together from a field's labels. */
struct spelling {
    struct kt_span text;
    bool reached[LABEL_LIMIT + 1];
    bool has_labels, grew;
    struct kt_suggestion *suggestion;
};

static void extend_spelling(const char *label, void *data)
{
    struct spelling *spelling = data;
    size_t size = strlen(label);
    spelling->has_labels = true;
    if (size && kt_is_word(label[0]))
        kt_suggest(spelling->suggestion, label);
    for (size_t at = 0; size && at + size <= spelling->text.size; at++) {
        if (spelling->reached[at] && !spelling->reached[at + size] &&
            memcmp(spelling->text.data + at, label, size) == 0)
            spelling->grew = spelling->reached[at + size] = true;
    }
}

/* A number that the tracer prints in words is compared as those words. `exact` is the text it must equal, if
 * any. */
static const struct kt_condition *as_text(struct binding *binding, const struct kt_condition *operand,
                                          const struct kt_term *exact)
{
    if (is_text(operand))
        return operand;
    const struct kt_dialect *dialect = binding->type->source->dialect;
    struct kt_term *comparison = binding->comparison;
    bool checked = exact && exact->text.size <= LABEL_LIMIT && !kt_span_after(exact->text, "0x").data;
    struct spelling spelling = {.text = checked ? exact->text : kt_span_of(""),
                                .reached = {true},
                                .suggestion = &comparison->suggestion};
    comparison->suggestion.wanted = spelling.text;
    do {
        spelling.grew = false;
        if (operand->kind != KT_OF_FIELD || !dialect->list_labels ||
            !dialect->list_labels(operand->field, extend_spelling, &spelling))
            return misfit(binding,
                          "a number that has no names for its values cannot be compared with a string");
    } while (spelling.grew);
    if (spelling.has_labels && !spelling.reached[spelling.text.size]) {
        comparison->suggestion_kind = "value";
        return NULL;
    }
    return make(binding, (struct kt_condition){.kind = KT_OF_LABEL, .field = operand->field});
}

static bool is_enumeration(const struct kt_condition *operand)
{
    return operand->field && operand->field->label_count;
}

/* A value may have several labels, and equals each of them. `text` is NULL for a match. */
static const struct kt_condition *bind_labelled(struct binding *binding, const struct kt_condition *operand,
                                                const struct kt_condition *text)
{
    struct kt_term *term = binding->comparison;
    struct kt_condition test = {
        .kind = KT_IF_LABELLED, .operation = term->operation, .pattern = term->pattern, .a = operand};
    if (!text)
        return make(binding, test);
    term->suggestion.wanted = test.text = text->text;
    for (size_t i = 0; i < operand->field->label_count; i++) {
        if (kt_span_is(test.text, operand->field->labels[i].name))
            return make(binding, test);
        kt_suggest(&term->suggestion, operand->field->labels[i].name);
    }
    term->suggestion_kind = "value";
    return NULL;
}

static const struct kt_condition *bind_text_comparison(struct binding *binding, const struct kt_condition *a,
                                                       const struct kt_condition *b)
{
    const struct kt_term *term = binding->comparison;
    if (term->operation != KT_OP_EQUAL && term->operation != KT_OP_UNEQUAL)
        return misfit(binding, "strings are compared with ==, !=, ~, =~ or !~");
    if (a->kind == KT_OF_NUMBER || b->kind == KT_OF_NUMBER)
        return misfit(binding, "a string cannot be compared with a number");
    if (is_enumeration(a) && b->kind == KT_OF_TEXT)
        return bind_labelled(binding, a, b);
    if (is_enumeration(b) && a->kind == KT_OF_TEXT)
        return bind_labelled(binding, b, a);
    a = as_text(binding, a, term->b->kind == KT_TERM_STRING ? term->b : NULL);
    b = as_text(binding, b, term->a->kind == KT_TERM_STRING ? term->a : NULL);
    if (a && b && a->kind == KT_OF_LABEL && b->kind == KT_OF_LABEL)
        return misfit(binding, "one side must be a string");
    return a && b ? make(binding,
                         (struct kt_condition){
                             .kind = KT_IF_SAME_TEXT, .operation = term->operation, .a = a, .b = b})
                  : NULL;
}

/* Every comparison of a field with a constant of its own signedness is one subtraction and one test. */
static void make_range(struct kt_condition *comparison)
{
    const struct kt_condition *a = comparison->a, *b = comparison->b;
    if (a->kind != KT_OF_FIELD || !kt_field_is_direct(a->field) || b->kind != KT_OF_NUMBER ||
        (a->is_signed != b->is_signed && (int64_t)b->low < 0))
        return;
    uint64_t lowest = a->is_signed ? (uint64_t)INT64_MIN : 0, highest = lowest - 1, first = b->low,
             last = b->low;
    switch (comparison->operation) {
    case KT_OP_EQUAL:
        break;
    case KT_OP_UNEQUAL:
        first++;
        last--;
        break;
    case KT_OP_LESS:
        first = lowest;
        last--;
        break;
    case KT_OP_LESS_OR_EQUAL:
        first = lowest;
        break;
    case KT_OP_GREATER:
        first++;
        last = highest;
        break;
    default:
        last = highest;
        break;
    }
    bool is_empty = (comparison->operation == KT_OP_LESS && b->low == lowest) ||
                    (comparison->operation == KT_OP_GREATER && b->low == highest);
    *comparison = (struct kt_condition){.kind = is_empty ? KT_IF_NEVER : KT_IF_FIELD_IN_RANGE,
                                        .field = a->field,
                                        .low = first,
                                        .span = last - first};
}

static const struct kt_condition *bind_comparison(struct binding *binding, struct kt_term *term)
{
    const struct kt_condition *a, *b;
    if (term->kind == KT_TERM_MATCH) {
        a = bind_operand(binding, term->a);
        if (a && is_enumeration(a))
            return bind_labelled(binding, a, NULL);
        a = a ? as_text(binding, a, NULL) : NULL;
        return a ? make(binding, (struct kt_condition){.kind = KT_IF_MATCH,
                                                       .operation = term->operation,
                                                       .pattern = term->pattern,
                                                       .a = a})
                 : NULL;
    }
    if (!kt_is_comparison(term->operation)) {
        a = bind_operand(binding, term);
        return a ? make(binding, (struct kt_condition){.kind = KT_IF_NONZERO, .a = a}) : NULL;
    }
    a = bind_operand(binding, term->a);
    b = bind_operand(binding, term->b);
    if (!a || !b)
        return NULL;
    if (is_text(a) || is_text(b))
        return bind_text_comparison(binding, a, b);
    if (is_real(a) || is_real(b))
        return make(binding,
                    (struct kt_condition){.kind = KT_IF_REALS, .operation = term->operation, .a = a, .b = b});
    /* Kernels keep -1 and error numbers in unsigned fields, so those equal their own bits. */
    if (a->kind == KT_OF_FIELD && a->field->kind == KT_UNSIGNED && kt_field_is_direct(a->field) &&
        term->b->is_negative && term->operation >= KT_OP_EQUAL &&
        kt_narrow(b->low, a->field->size, true) == b->low)
        b = make(binding, (struct kt_condition){.kind = KT_OF_NUMBER,
                                                .low = kt_narrow(b->low, a->field->size, false)});
    struct kt_condition comparison = {.kind = KT_IF_NUMBERS, .operation = term->operation, .a = a, .b = b};
    if (b)
        make_range(&comparison);
    return make(binding, comparison);
}

static const struct kt_condition *bind_condition(struct binding *binding, struct kt_term *term)
{
    const struct kt_condition *condition;
    if (term->kind == KT_TERM_NOT) {
        condition =
            make(binding, (struct kt_condition){.kind = KT_IF_NOT, .a = bind_condition(binding, term->a)});
    } else if (term->kind == KT_TERM_BINARY && term->operation >= KT_OP_AND) {
        const struct kt_condition *a = bind_condition(binding, term->a),
                                  *b = bind_condition(binding, term->b);
        condition = kt_condition_join(binding->store, term->operation, a, b);
        binding->no_memory |= !condition;
    } else {
        binding->comparison = term;
        condition = bind_comparison(binding, term);
        term->was_bound |= !!condition;
    }
    return condition ? condition : &never;
}

kt_error *kt_condition_bind(struct kt_conditions *store, struct kt_term *term, const kt_type *type,
                            const struct kt_condition **condition)
{
    struct binding binding = {.store = store, .type = type};
    KT_NEED(kt_type_load(type));
    *condition = bind_condition(&binding, term);
    KT_NEED(!binding.no_memory);
    return kt_notices_check(type->source->notices);
}

kt_error *kt_term_check_use(const struct kt_term *term)
{
    if (!term)
        return NULL;
    KT_TRY(kt_term_check_use(term->a));
    KT_TRY(kt_term_check_use(term->b));
    if (term->was_bound)
        return NULL;
    if (term->suggestion_kind)
        return kt_fail_unknown(&term->suggestion, term->suggestion_kind);
    return term->misfit ? kt_fail(KT_BAD_USAGE, "%s", term->misfit) : NULL;
}
