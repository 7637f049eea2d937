#include "formats/text/parse/parsed.h"

/* It bounds the memory for a block of very short lines. */
#define AHEAD_LIMIT 8192

void kt_parse_line(struct kt_text_file *text, struct kt_span line, struct kt_parsed_line *parsed)
{
    kt_text_line_parse(line, text->bare_calls, &parsed->line);
    bool is_call = parsed->line.role == KT_LINE_CALL;
    parsed->is_broken_call = is_call && !kt_call_text_parse(parsed->line.body, &parsed->call);
    if (is_call && !parsed->is_broken_call)
        parsed->call.address = kt_text_symbol_address(&text->symbols, parsed->call.function);
}

kt_error *kt_parse_ahead(struct kt_text_file *text, struct kt_span block, struct kt_parsed_lines *ahead)
{
    ahead->lines.count = ahead->taken = 0;
    while (block.size && ahead->lines.count < AHEAD_LIMIT) {
        KT_NEED(KT_RESERVE(&ahead->lines, ahead->lines.count + 1));
        struct kt_parsed_line *parsed = &ahead->lines.items[ahead->lines.count++];
        kt_parse_line(text, kt_consume_line(&block), parsed);
        /* The walk is quicker to recognise ordinary events than they are to parse. */
        if (parsed->line.role == KT_LINE_EVENT && !kt_span_starts(parsed->line.body, "funcgraph_"))
            break;
    }
    return NULL;
}
