#include "formats/text/infer/splitter.h"

#include "base/text/vector.h"
#include "formats/text/infer/system_calls.h"

#define CANDIDATE_LIMIT 12
/* Lines that are drawn evenly from the samples. */
#define TRIAL_LIMIT 48

/* A literal, and the value after it. A shape's last step has only the literal. */
struct kt_shape_step {
    char literal[32];
    uint32_t mask;
    uint8_t size, field;
    /* The value ends `back` bytes before the first of these, or else with the text. */
    char stops[2];
    uint8_t back;
    bool has_key;   /* it is found by a key, so the rules would take punctuation off it */
    bool is_number; /* the rules would look further for the end of a name before it, if it were not */
    bool is_last;
};

struct kt_text_splitter *kt_splitter_create(struct kt_arena *arena, const struct kt_text_kind *kind,
                                            const struct kt_inferred *fields, size_t count)
{
    struct kt_text_splitter *splitter = KT_NEW(arena, struct kt_text_splitter, 1);
    if (!splitter || !(splitter->fields = KT_NEW(arena, struct kt_text_field, count + 1)))
        return NULL;
    splitter->templates = &kind->templates;
    splitter->has_arguments = kt_has_arguments(kind->name);
    for (; splitter->field_count < count; splitter->field_count++) {
        splitter->fields[splitter->field_count] = fields[splitter->field_count].detail;
        splitter->fields[splitter->field_count].index = (uint8_t)splitter->field_count;
    }
    return splitter;
}

struct search {
    const struct kt_text_field *fields;
    size_t count;
    struct kt_span *values;
};

static void offer_argument(const struct kt_text_pair *pair, void *data)
{
    const struct search *search = data;
    for (size_t i = 0; i < search->count; i++)
        if (!search->values[i].data && kt_span_equal(pair->key, search->fields[i].key))
            search->values[i] = pair->value;
}

/* Returns the template that fits, or -1. */
static int apply_rules(const struct kt_text_splitter *splitter, struct kt_span text, struct search search)
{
    struct kt_match match;
    memset(search.values, 0, search.count * sizeof(*search.values));
    kt_templates_match(splitter->templates, text, &match);
    if (match.which < 0 && splitter->has_arguments && kt_arguments_visit(text, offer_argument, &search))
        return -1;
    for (size_t i = 0; i < search.count; i++) {
        int hole = match.which >= 0 ? search.fields[i].holes[match.which] : KT_NO_HOLE;
        search.values[i] =
            hole != KT_NO_HOLE ? match.holes[hole] : kt_pairs_find(match.rest, search.fields[i].key);
    }
    return match.which;
}

struct kt_span kt_splitter_find(const struct kt_text_splitter *splitter, struct kt_span text,
                                const struct kt_text_field *field)
{
    struct kt_span value;
    apply_rules(splitter, text, (struct search){field, 1, &value});
    return value;
}

struct split {
    struct kt_value_place places[KT_SPLIT_LIMIT];
    int template;
};

static void split_by_rules(const struct kt_text_splitter *splitter, struct kt_span text, struct split *split)
{
    struct kt_span values[KT_SPLIT_LIMIT];
    size_t count = KT_MIN(splitter->field_count, KT_SPLIT_LIMIT);
    split->template = apply_rules(splitter, text, (struct search){splitter->fields, count, values});
    memset(split->places, 0xff, sizeof(split->places));
    for (size_t i = 0; i < count; i++)
        if (values[i].data)
            split->places[i] =
                (struct kt_value_place){(uint16_t)(values[i].data - text.data), (uint16_t)values[i].size};
}

KT_HOT_INLINE bool is_tidy(struct kt_span value)
{
    char last = value.data[value.size - 1];
    return value.data[0] != '"' &&
           (KT_LIKELY(kt_is_alnum(last)) || (last != ':' && kt_tidy_value(value).size == value.size));
}

KT_HOT_INLINE bool match_shape(bool wide, const struct kt_shape_step *step, struct kt_span text, char *places)
{
    memset(places, 0xff, KT_SPLIT_LIMIT * sizeof(struct kt_value_place));
    for (size_t at = 0;; step++) {
        if (KT_UNLIKELY(at + step->size > text.size ||
                        ~kt_same32(wide, text.data + at, step->literal) & step->mask))
            return false;
        at += step->size;
        if (step->is_last)
            return at == text.size;
        struct kt_span value = kt_span_from(text, at);
        size_t size = kt_find_either(wide, value, step->stops[0], step->stops[1]) - step->back;
        if (KT_UNLIKELY(size - 1 >= value.size || value.data[0] == ' ' ||
                        (step->has_key && !is_tidy((struct kt_span){value.data, size}))))
            return false;
        if (step->is_number &&
            kt_first_bit(kt_above32(wide, value.data, '9') | ~kt_above32(wide, value.data, '/')) < size)
            return false;
        memcpy(places + step->field * sizeof(struct kt_value_place),
               &(struct kt_value_place){(uint16_t)at, (uint16_t)size}, sizeof(struct kt_value_place));
        at += size;
    }
}

KT_HOT_INLINE bool match_any_shape(bool wide, const struct kt_text_splitter *splitter, struct kt_span text,
                                   char *places)
{
    /* The rules trim it. */
    if (KT_UNLIKELY(!text.size || kt_is_space(text.data[text.size - 1])))
        return false;
    for (size_t i = 0; i < splitter->shape_count; i++)
        if (KT_LIKELY(match_shape(wide, splitter->shapes[i], text, places)))
            return true;
    return false;
}

KT_WIDE static bool match_any_shape_wide(const struct kt_text_splitter *splitter, struct kt_span text,
                                         char *places)
{
    return match_any_shape(true, splitter, text, places);
}

void kt_splitter_split(const struct kt_text_splitter *splitter, struct kt_span text, char *places)
{
    struct split split;
    if (KT_LIKELY(kt_runs_wide() ? match_any_shape_wide(splitter, text, places)
                                 : match_any_shape(false, splitter, text, places)))
        return;
    split_by_rules(splitter, text, &split);
    memcpy(places, split.places, sizeof(split.places));
}

struct candidate {
    struct kt_shape_step steps[KT_SPLIT_LIMIT + 1];
    size_t count, fitting;
    bool is_wrong;
};

static bool set_literal(struct kt_shape_step *step, struct kt_span text, size_t from, size_t until)
{
    if (until < from || until - from > sizeof(step->literal))
        return false;
    *step = (struct kt_shape_step){
        .mask = (uint32_t)kt_low_bits(until - from), .size = (uint8_t)(until - from), .is_last = true};
    memcpy(step->literal, text.data + from, step->size);
    return true;
}

/* `next` is the step after the value. */
static void choose_stops(struct kt_shape_step *step, const struct kt_text_field *field, bool is_hole,
                         const struct kt_shape_step *next)
{
    const char *sign = memchr(next->literal, '=', next->size);
    bool runs_to_key = !is_hole && kt_span_ends(field->key, "=");
    bool has_spaces = runs_to_key || (is_hole && strchr("snla", field->reading));
    step->is_last = false;
    step->has_key = !is_hole;
    step->field = field->index;
    if (has_spaces && (sign || (runs_to_key && !next->size))) {
        step->stops[0] = '=';
        step->back = (uint8_t)(sign ? sign - next->literal : 0);
    } else {
        step->stops[0] = next->literal[0];
    }
    step->stops[1] = (char)(!has_spaces ? ' ' : runs_to_key ? '\n' : step->stops[0]);
}

static bool make_shape(const struct kt_text_splitter *splitter, struct kt_span text,
                       const struct split *split, struct candidate *shape)
{
    const struct kt_value_place *places = split->places;
    size_t order[KT_SPLIT_LIMIT], count = 0, at = 0;
    for (size_t field = 0; field < KT_SPLIT_LIMIT; field++) {
        if (places[field].start == KT_NO_VALUE)
            continue;
        size_t rank = count++;
        for (; rank && places[order[rank - 1]].start > places[field].start; rank--)
            order[rank] = order[rank - 1];
        order[rank] = field;
    }
    *shape = (struct candidate){.count = count + 1};
    for (size_t i = 0; i <= count; i++) {
        if (!set_literal(&shape->steps[i], text, at, i < count ? places[order[i]].start : text.size))
            return false;
        at = i < count ? (size_t)places[order[i]].start + places[order[i]].size : at;
    }
    bool follows_name = false;
    for (size_t i = 0; i < count; i++) {
        const struct kt_text_field *field = &splitter->fields[order[i]];
        bool is_hole = split->template >= 0 && field->holes[split->template] != KT_NO_HOLE;
        choose_stops(&shape->steps[i], field, is_hole, &shape->steps[i + 1]);
        shape->steps[i].is_number = follows_name && is_hole && field->reading == KT_READ_NUMBER;
        follows_name |= is_hole && strchr("snl", field->reading) && shape->steps[i].stops[0] != '=';
    }
    return true;
}

/* Returns whether the line fits the shape. */
static bool try_shape(struct candidate *shape, struct kt_span text, const struct split *split)
{
    struct kt_value_place places[KT_SPLIT_LIMIT];
    if (!match_shape(false, shape->steps, text, (char *)places))
        return false;
    shape->fitting++;
    shape->is_wrong |= memcmp(places, split->places, sizeof(places)) != 0;
    return true;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    return x->fitting != y->fitting ? KT_COMPARE(y->fitting, x->fitting)
                                    : memcmp(x->steps, y->steps, sizeof(x->steps));
}

bool kt_splitter_learn(struct kt_arena *arena, struct kt_text_splitter *splitter, const struct kt_span *lines,
                       size_t count)
{
    struct candidate *shapes = calloc(CANDIDATE_LIMIT, sizeof(*shapes));
    size_t made = 0;
    for (size_t i = 0; shapes && i < count; i += count / TRIAL_LIMIT + 1) {
        struct split split;
        bool fits = false;
        split_by_rules(splitter, lines[i], &split);
        for (size_t j = 0; j < made; j++)
            fits |= try_shape(&shapes[j], lines[i], &split);
        if (!fits && made < CANDIDATE_LIMIT && make_shape(splitter, lines[i], &split, &shapes[made]))
            made += try_shape(&shapes[made], lines[i], &split);
    }
    bool has_memory = shapes;
    if (made)
        qsort(shapes, made, sizeof(*shapes), compare_candidates);
    for (size_t i = 0; has_memory && i < made && splitter->shape_count < KT_SHAPE_LIMIT; i++)
        if (!shapes[i].is_wrong && shapes[i].count > 1)
            has_memory = (splitter->shapes[splitter->shape_count++] = kt_arena_copy(
                              arena, shapes[i].steps, shapes[i].count * sizeof(*shapes->steps))) != NULL;
    free(shapes);
    return has_memory;
}
