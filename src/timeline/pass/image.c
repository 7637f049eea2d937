/*
 * The model's state as bytes, for this build alone. One walk over the model both saves and loads it: each
 * struct goes as it is in memory, and then what its pointers point to, from which loading makes them anew.
 */
#include "timeline/pass/checkpoints.h"
#include "timeline/sched/sched.h"
#include "timeline/spans/handlers.h"

struct image {
    struct kt_model *model;
    struct kt_buffer *out; /* NULL while loading */
    struct kt_span in;
    bool failed;
};

static bool require(struct image *image, bool condition)
{
    image->failed |= !condition;
    return !image->failed;
}

/* After a failure, loading gives zeroes. */
static void walk_bytes(struct image *image, void *bytes, size_t size)
{
    if (image->out) {
        kt_put(image->out, bytes, size);
    } else if (size && require(image, size <= image->in.size)) {
        memcpy(bytes, image->in.data, size);
        image->in = kt_span_from(image->in, size);
    } else if (size) {
        memset(bytes, 0, size);
    }
}

static uint64_t walk_number(struct image *image, uint64_t number)
{
    walk_bytes(image, &number, sizeof(number));
    return number;
}

/* Each item takes a byte at least, which bounds what a damaged count can cost. */
static size_t walk_count(struct image *image, size_t count)
{
    uint64_t stored = walk_number(image, count);
    return image->out || require(image, stored <= image->in.size) ? (size_t)stored : 0;
}

/* What is loaded points into the image. */
static struct kt_span walk_span(struct image *image, struct kt_span span)
{
    if (image->out) {
        walk_count(image, span.size);
        kt_put_span(image->out, span);
        return span;
    }
    span.size = walk_count(image, 0);
    span.data = image->in.data;
    image->in = kt_span_from(image->in, span.size);
    return span;
}

static void walk_text(struct image *image, const char **text, bool names_task)
{
    struct kt_parser *parser = image->model->setup->parser;
    bool is_there = walk_number(image, image->out && *text);
    struct kt_span span = is_there ? walk_span(image, kt_span_of(image->out ? *text : "")) : kt_span_of("");
    if (image->out)
        return;
    *text = !is_there    ? NULL
            : names_task ? kt_intern_task_name(parser, span)
                         : kt_parser_intern(parser, 0, span);
    require(image, !is_there || *text);
}

static void walk_function(struct image *image, const struct kt_function **function)
{
    uint64_t sort = walk_number(image, image->out && *function ? 1 + (*function)->is_interrupt : 0);
    struct kt_span name = sort
                              ? walk_span(image, kt_span_of(image->out && *function ? (*function)->name : ""))
                              : kt_span_of("");
    if (image->out)
        return;
    *function = sort ? kt_function_named(&image->model->setup->parser->interner, name, sort > 1) : NULL;
    require(image, !sort || *function);
}

static void walk_machine(struct image *image, const struct kt_machine **machine)
{
    const struct kt_machines *machines = &image->model->setup->subject->machines;
    uint64_t number = walk_number(image, image->out && *machine ? (*machine)->index + 1 : 0);
    *machine = number && require(image, number <= machines->count) ? &machines->items[number - 1] : NULL;
}

static void walk_time_span(struct image *image, struct kt_time_span *span)
{
    walk_machine(image, &span->machine);
    walk_text(image, &span->task.name, true);
}

static void walk_stack(struct image *image, struct kt_stack *stack)
{
    size_t count = walk_count(image, stack->count);
    const struct kt_function **frames =
        count ? (const struct kt_function **)calloc(count, sizeof(void *)) : NULL;
    for (size_t i = 0; require(image, frames || !count) && i < count; i++) {
        frames[i] = image->out ? stack->frames[i] : NULL;
        walk_function(image, &frames[i]);
        require(image, frames[i]);
    }
    if (!image->out)
        *stack =
            count && require(image, stack->kernel_count <= count)
                ? kt_keep_stack(image->model, (struct kt_stack){frames, (uint32_t)count, stack->kernel_count})
                : (struct kt_stack){0};
    require(image, !count || stack->frames);
    free((void *)frames);
}

static void walk_activity(struct image *image, struct kt_open_activity *activity)
{
    walk_function(image, &activity->function);
    walk_text(image, &activity->by.name, true);
}

static void walk_wait(struct image *image, struct kt_wait *wait)
{
    walk_time_span(image, &wait->span);
    walk_stack(image, &wait->stack);
    walk_function(image, &wait->function);
    walk_text(image, &wait->syscall, false);
    walk_text(image, &wait->waker.task.name, true);
    walk_text(image, &wait->waker.interrupt, false);
    walk_function(image, &wait->waker.timer);
    walk_function(image, &wait->waker.work);
    walk_stack(image, &wait->waker.stack);
    require(image, wait->reason < KT_WAIT_REASON_COUNT);
}

static void walk_context(struct image *image, struct kt_task_context *context)
{
    walk_bytes(image, context, sizeof(*context));
    struct kt_span names =
        walk_span(image, image->out ? kt_buffer_since(&context->marker_names, 0) : kt_span_of(""));
    size_t count = walk_count(image, context->markers.count), size = 0;
    if (!image->out) {
        memset(&context->markers, 0, sizeof(context->markers));
        context->marker_names = (struct kt_buffer){0};
        kt_put_span(&context->marker_names, names);
        context->markers.count =
            require(image, !context->marker_names.failed && KT_RESERVE(&context->markers, count)) ? count : 0;
    }
    for (size_t i = 0; i < context->markers.count; i++) {
        walk_bytes(image, &context->markers.items[i], sizeof(struct kt_open_marker));
        walk_text(image, &context->markers.items[i].comm, true);
        size += context->markers.items[i].name_size;
    }
    require(image, size == names.size);
    for (size_t i = 0; i < KT_COUNT(context->activities); i++)
        walk_activity(image, &context->activities[i]);
    walk_time_span(image, &context->lock.span);
    walk_text(image, &context->lock.name, false);
    walk_text(image, &context->lock.holder.name, true);
    walk_wait(image, &context->wait);
}

static void walk_calls(struct image *image, struct kt_task *task)
{
    size_t count = walk_count(image, task->calls ? task->calls->count : 0);
    if (!require(image, image->out || (task->calls = malloc(kt_call_stack_size(count)))))
        return;
    struct kt_call_stack *stack = task->calls;
    walk_bytes(image, stack, kt_call_stack_size(count));
    stack->count = count;
    stack->capacity = image->out ? stack->capacity : count;
    require(image, stack->cpu_index < image->model->setup->subject->machines.cpus.count &&
                       (!stack->irq_nesting || stack->irq_frames));
    for (struct kt_call_frame *frame = stack->frames; frame < stack->frames + count; frame++) {
        walk_function(image, &frame->function);
        walk_text(image, &frame->comm, true);
        require(image, frame->function && !frame->path);
    }
}

static void walk_task(struct image *image, struct kt_task *task)
{
    const struct kt_task before = *task;
    walk_bytes(image, task, sizeof(*task));
    bool has_calls = task->calls, has_context = task->context;
    task->calls = before.calls;
    task->context = before.context;
    task->machine = before.machine;
    require(image, task->key == before.key && task->state <= KT_TASK_DEAD && task->slept_as <= KT_TASK_DEAD &&
                       task->delay <= KT_DELAY_PREEMPTION && task->syscall.outcome < KT_OUTCOME_COUNT);
    walk_text(image, &task->ref.name, true);
    walk_text(image, &task->names, false);
    walk_text(image, &task->syscall.label, false);
    walk_text(image, &task->syscall.comm, true);
    require(image, task->ref.name);
    /* A pass starts before the chosen time, so the name is that of its end so far. */
    task->title = image->out ? task->title : task->ref.name;
    task->title_names = image->out ? task->title_names : task->names;
    if (has_calls)
        walk_calls(image, task);
    if (has_context && require(image, kt_context_of(task)))
        walk_context(image, task->context);
}

static void walk_tasks(struct image *image)
{
    struct kt_model *model = image->model;
    const struct kt_machines *machines = &model->setup->subject->machines;
    const struct kt_map_slot *slot = NULL;
    for (size_t left = walk_count(image, model->tasks.count); left && !image->failed; left--) {
        slot = image->out ? kt_map_next(&model->tasks, slot) : NULL;
        uint64_t key = walk_number(image, slot ? slot->key : 0);
        bool is_sound = key >> 33 < machines->count &&
                        (!kt_key_is_idle(key) || (uint32_t)key < machines->cpus.count) &&
                        (slot || !kt_map_find(&model->tasks, key));
        struct kt_task *task = is_sound ? kt_model_task(model, key) : NULL;
        if (require(image, task))
            walk_task(image, task);
    }
}

static void walk_interrupts(struct image *image, struct kt_interrupt_stack *stack)
{
    walk_bytes(image, stack, offsetof(struct kt_interrupt_stack, open));
    for (size_t i = 0; require(image, stack->depth <= KT_INTERRUPT_DEPTH) && i < stack->depth; i++) {
        walk_bytes(image, &stack->open[i], sizeof(stack->open[i]));
        walk_text(image, &stack->open[i].name, false);
        walk_text(image, &stack->open[i].comm, true);
        require(image, stack->open[i].stream < image->model->setup->subject->trace->stream_count &&
                           stack->open[i].name);
    }
}

static void walk_cpu_context(struct image *image, struct kt_cpu_context *cpu)
{
    struct kt_stack stack = {cpu->frames.items, (uint32_t)cpu->frames.count, 0};
    walk_bytes(image, cpu, offsetof(struct kt_cpu_context, frames));
    walk_activity(image, &cpu->timer);
    walk_time_span(image, &cpu->sample.span);
    walk_stack(image, &stack);
    for (size_t i = 0; !image->out && !image->failed && i < stack.count; i++)
        require(image, KT_PUSH(&cpu->frames, stack.frames[i]));
    require(image, cpu->sample.stack.kernel_count <= stack.count);
}

static void walk_cpus(struct image *image)
{
    struct kt_model *model = image->model;
    for (size_t i = 0; i < model->setup->subject->machines.cpus.count; i++) {
        struct kt_cpu *cpu = &model->cpus[i];
        uint64_t occupant = walk_number(image, cpu->occupant ? cpu->occupant->key : UINT64_MAX);
        walk_bytes(image, cpu, sizeof(*cpu));
        cpu->occupant = kt_map_pointer(&model->tasks, occupant);
        if (model->setup->follows_interrupts)
            walk_interrupts(image, &model->interrupts[i]);
        if (model->setup->follows_stacks)
            walk_cpu_context(image, &model->contexts[i]);
    }
}

static void walk_pending(struct image *image, const struct kt_pending *saved)
{
    struct kt_pending one = saved ? *saved : (struct kt_pending){0}, *added = NULL;
    walk_bytes(image, &one, sizeof(one));
    walk_machine(image, &one.key.machine);
    walk_time_span(image, &one.span);
    one.key.text = walk_span(image, one.key.text);
    one.kept = walk_span(image, one.kept);
    if (saved || !require(image, one.key.kind < KT_PENDING_KIND_COUNT && one.span.machine &&
                                     !kt_pending_find(image->model, &one.key)))
        return;
    kt_error_free(kt_pending_add(image->model, &one.key, one.kept, one.span, &added));
    if (require(image, added))
        memcpy(&added->marks, &one.marks,
               offsetof(struct kt_pending, kept) - offsetof(struct kt_pending, marks));
}

static void walk_model(struct image *image)
{
    struct kt_model *model = image->model;
    uint64_t next_gap = walk_number(image, model->next_gap);
    if (require(image, next_gap <= model->setup->coverage->gaps.count))
        kt_sched_aim_at_gap(model, (size_t)next_gap);
    walk_bytes(image, model->machines, model->setup->subject->machines.count * sizeof(*model->machines));
    walk_tasks(image);
    walk_cpus(image);
    size_t count = walk_count(image, model->pending->count);
    for (const struct kt_map_slot *slot = NULL;
         image->out && (slot = kt_map_next(&model->pending->by_hash, slot));)
        for (const struct kt_pending *one = slot->pointer; one; one = one->same_hash)
            walk_pending(image, one);
    for (; !image->out && !image->failed && count; count--)
        walk_pending(image, NULL);
}

void kt_model_save(struct kt_model *model, struct kt_buffer *image)
{
    struct image saving = {model, image, {"", 0}, false};
    walk_model(&saving);
    image->failed |= saving.failed;
}

bool kt_model_load(struct kt_model *model, struct kt_span image)
{
    struct image loading = {model, NULL, image, false};
    walk_model(&loading);
    return !loading.failed && !loading.in.size;
}
