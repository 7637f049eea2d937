#include "output/lines/line_forms.h"

#include "base/text/escape.h"
#include "output/lines/calls.h"
#include "output/lines/data_lines.h"
#include "output/lines/stack_lines.h"

/* trace-cmd lines up the text of events whose names are no longer than this. */
#define NAME_COLUMN 20

struct kt_line_forms *kt_line_forms_create(size_t type_count)
{
    struct kt_line_forms *forms = calloc(1, sizeof(*forms) + type_count * sizeof(forms->of_type[0]));
    if (forms)
        pthread_mutex_init(&forms->lock, NULL);
    return forms;
}

void kt_line_forms_free(struct kt_line_forms *forms)
{
    if (!forms)
        return;
    pthread_mutex_destroy(&forms->lock);
    kt_arena_free(&forms->arena);
    free(forms);
}

/* A value's detail is its role's place in the fact. The field itself is the question of the filters' memos.
 */
static const kt_field *field_at(const void *place)
{
    return *(const kt_field *const *)place;
}

static void put_name(const kt_event *event, const void *place, struct kt_buffer *out)
{
    struct kt_span text = kt_event_string(event, field_at(place));
    kt_put(out, text.data, KT_MIN(text.size, KT_TASK_NAME_SIZE));
}

static void put_number(const kt_event *event, const void *place, struct kt_buffer *out)
{
    kt_put_signed(out, (int64_t)kt_event_integer(event, field_at(place)));
}

static void put_cpu(const kt_event *event, const void *place, struct kt_buffer *out)
{
    char *at = kt_buffer_reserve(out, KT_NUMBER_MAX);
    if (at)
        kt_buffer_commit(out, kt_write_padded(at, kt_event_integer(event, field_at(place)), true, 3));
}

/* The letters are this kernel's own, from its print format: trace-cmd's fixed table is wrong for most
 * kernels. */
static void put_state(const kt_event *event, const void *place, struct kt_buffer *out)
{
    const struct kt_dialect *dialect = event->type->source->dialect;
    size_t start = out->size;
    if (dialect->put_label)
        dialect->put_label(event, field_at(place), out);
    if (out->size > start && out->data[out->size - 1] == '+')
        out->size--;
    if (out->size == start)
        put_number(event, place, out);
}

static void add_value(struct kt_print_program_draft *draft, const char *before, const kt_field *const *place,
                      enum kt_print_op_kind kind, uint8_t width, kt_print_op_writer *put)
{
    kt_put_text(&draft->literal, before);
    kt_print_program_add(draft, (struct kt_print_op){.kind = kind,
                                                     .size = sizeof(int64_t),
                                                     .is_signed = true,
                                                     .width = width,
                                                     .field = *place,
                                                     .put = put,
                                                     .detail = place});
}

static void add_task(struct kt_print_program_draft *draft, const kt_type *type, enum kt_role pid)
{
    const kt_field *const *fields = &type->fact.fields[pid];
    add_value(draft, "", &fields[KT_NAME - KT_PID], KT_PRINT_STRING, KT_TASK_NAME_SIZE, put_name);
    add_value(draft, ":", &fields[0], KT_PRINT_DECIMAL, 1, put_number);
    add_value(draft, " [", &fields[KT_PRIORITY - KT_PID], KT_PRINT_DECIMAL, 1, put_number);
    kt_put_char(&draft->literal, ']');
}

static bool make_short_form(const kt_type *type, struct kt_arena *arena,
                            struct kt_print_program *print_program)
{
    const kt_field *const *fields = type->fact.fields;
    struct kt_print_program_draft draft = {0};
    add_task(&draft, type, KT_PID);
    if (type->fact.kind == KT_FACT_SWITCH) {
        add_value(&draft, " ", &fields[KT_STATE], KT_PRINT_MEMOISED, 0, put_state);
        kt_put_text(&draft.literal, " ==> ");
        add_task(&draft, type, KT_OTHER_PID);
        return kt_print_program_finish(&draft, arena, print_program);
    }
    if (fields[KT_SUCCESS])
        add_value(&draft, " success=", &fields[KT_SUCCESS], KT_PRINT_DECIMAL, 1, put_number);
    if (fields[KT_TARGET_CPU])
        add_value(&draft, " CPU:", &fields[KT_TARGET_CPU], KT_PRINT_DECIMAL, 3, put_cpu);
    return kt_print_program_finish(&draft, arena, print_program);
}

static bool find_print_program(const struct kt_line_options *options, const kt_type *type,
                               struct kt_arena *arena, struct kt_print_program *print_program)
{
    const struct kt_dialect *dialect = type->source->dialect;
    enum kt_fact_kind kind = kt_prefers_short_form(options, type) ? type->fact.kind : KT_FACT_NONE;
    *print_program = (struct kt_print_program){.least_size = SIZE_MAX};
    if (options->raw_fields || type->text_hook || kt_fact_is_call(kind))
        return true;
    /* perf's switch records have no priorities to show. */
    if ((kind == KT_FACT_SWITCH || kind == KT_FACT_WAKEUP) && strcmp(type->name, "context_switch") != 0)
        return make_short_form(type, arena, print_program);
    const struct kt_print_program *own = dialect->print_program ? dialect->print_program(type) : NULL;
    *print_program = own ? *own : *print_program;
    return true;
}

static void put_type_name(const struct kt_line_options *options, const kt_type *type, struct kt_buffer *out)
{
    bool as_kernel = options->style == KT_STYLE_KERNEL;
    kt_put_text(out, ": ");
    if (as_kernel && type->self_named && !options->raw_fields)
        return;
    kt_put_one_line(out, kt_span_of(type->name));
    /* Each raw field brings a space. */
    kt_put_text(out, as_kernel && options->raw_fields ? ":" : ": ");
    kt_put_repeated(out, ' ', as_kernel ? 0 : NAME_COLUMN - (ptrdiff_t)strlen(type->name));
}

static const struct kt_line_form *make_json_form(const kt_type *type, struct kt_arena *arena)
{
    struct kt_line_form *form = KT_NEW(arena, struct kt_line_form, 1);
    return form && (form->keys = kt_make_json_keys(type, arena, &form->keys_size)) ? form : NULL;
}

static const struct kt_line_form *make_form(const struct kt_line_options *options, const kt_type *type,
                                            struct kt_arena *arena)
{
    struct kt_line_form *form = KT_NEW(arena, struct kt_line_form, 1);
    struct kt_buffer name = {0};
    put_type_name(options, type, &name);
    if (form && !name.failed)
        form->name = (struct kt_span){kt_arena_copy(arena, name.data, name.size), name.size};
    kt_buffer_free(&name);
    if (!form || !form->name.data || !find_print_program(options, type, arena, &form->print_program))
        return NULL;
    if (kt_prefers_short_form(options, type) && !options->raw_fields && !kt_type_has_stacks(type))
        kt_find_call_form(type, &form->call);
    if ((form->has_stacks = kt_type_has_stacks(type))) {
        form->before_stacks = form->print_program;
        form->print_program = (struct kt_print_program){.least_size = SIZE_MAX};
    }
    return form;
}

const struct kt_line_form *kt_line_form_of(const struct kt_printer *printer, const kt_type *type)
{
    struct kt_line_forms *forms = printer->forms;
    uint32_t id = kt_type_id(type);
    const struct kt_line_form *form = forms->of_type[id].any;
    if (KT_LIKELY(form))
        return form;
    pthread_mutex_lock(&forms->lock);
    if (!(form = forms->of_type[id].any))
        forms->of_type[id].any = form = printer->options.style == KT_STYLE_JSON
                                            ? make_json_form(type, &forms->arena)
                                            : make_form(&printer->options, type, &forms->arena);
    if (form && form->name.size + form->print_program.room < KT_SMALL_FORM_ROOM)
        forms->of_type[id].small = form;
    pthread_mutex_unlock(&forms->lock);
    return form;
}
