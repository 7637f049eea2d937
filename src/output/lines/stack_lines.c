#include "output/lines/stack_lines.h"

#include "base/text/digits.h"
#include "base/text/escape.h"

#define ARROW "\n => "

static void put_place(const struct kt_symbol *symbol, uint64_t address, struct kt_buffer *out)
{
    const char *slash = symbol->module.size ? memrchr(symbol->module.data, '/', symbol->module.size) : NULL;
    struct kt_span module =
        kt_span_from(symbol->module, slash ? (size_t)(slash + 1 - symbol->module.data) : 0);
    bool has_brackets = kt_span_starts(module, "[");
    kt_put_text(out, ARROW);
    kt_put_one_line(out, symbol->name);
    kt_put_text(out, symbol->name.size ? "+0x" : "0x");
    kt_put_hex(out, symbol->name.size ? symbol->offset : address, 1);
    if (module.size) {
        kt_put_text(out, has_brackets ? " " : " [");
        kt_put_one_line(out, module);
        kt_put_text(out, has_brackets ? "" : "]");
    }
}

/*
 * A return address may lie just past a function that ends in a call, so the byte before it is looked up. The
 * kernel's stacks also hold the places where interrupts came, which may be a function's first byte.
 */
static void put_address(const kt_event *event, uint64_t address, bool is_user, bool is_return,
                        struct kt_buffer *out)
{
    struct kt_source *source = event->type->source;
    const struct kt_dialect *dialect = source->dialect;
    struct kt_symbol symbol = {0};
    bool is_named = is_user && dialect->find_user_symbol &&
                    dialect->find_user_symbol(event, address - is_return, &symbol);
    /* A user's address means one thing in each process, but a name that has been found stands for itself. */
    const void *question = !is_user ? (const char *)&source->dialect : is_named ? symbol.name.data : NULL;
    uint64_t value = is_user ? symbol.offset + is_return : address;
    struct kt_memo *memo = question ? kt_memo_for(event->scratch, question, value) : NULL;
    size_t start = out->size;
    if (memo && kt_memo_recall(memo, question, value, out))
        return;
    if (!is_user && !(dialect->find_symbol && dialect->find_symbol(source, address, &symbol)))
        symbol = (struct kt_symbol){0};
    symbol.offset += is_return;
    symbol.name.size = is_user && !is_named ? 0 : symbol.name.size;
    put_place(&symbol, address, out);
    if (memo)
        kt_memo_keep(memo, question, value, kt_buffer_since(out, start));
}

void kt_put_stack_lines(const kt_event *event, struct kt_buffer *out)
{
    const struct kt_fact *fact = &event->type->fact;
    kt_value stacks[] = {kt_event_value(event, fact->kernel_stack), kt_event_value(event, fact->user_stack)};
    /* A profiler's sample with no call chain has only its own address, which its text gives. */
    if (fact->kind == KT_FACT_SAMPLE && event->type->refers_to_text && stacks[0].count + stacks[1].count == 1)
        return;
    for (size_t is_user = 0; is_user < KT_COUNT(stacks); is_user++) {
        for (size_t i = 0; i < stacks[is_user].count; i++) {
            kt_value frame = kt_value_item(&stacks[is_user], i);
            if (frame.kind == KT_STRING) {
                kt_put_text(out, ARROW);
                kt_put_one_line(out, (struct kt_span){frame.data, frame.size});
            } else if (frame.as.u) {
                put_address(event, frame.as.u, is_user, is_user && i, out);
            }
        }
    }
}
