#include "formats/ftrace/printfmt/parser.h"

static const struct kt_node *parse_argument(struct kt_printfmt_parser *parser)
{
    if (!kt_lexer_accept(&parser->lexer, ","))
        return kt_parser_fail(parser, "expected another argument");
    return kt_parse_assignment(parser);
}

static void parse_arguments(struct kt_printfmt_parser *parser, struct kt_step *step)
{
    /* A trace_seq_printf() inside an argument adds to what that argument has used. */
    if (!parser->depth) {
        parser->sole_field = NULL;
        parser->many_fields = false;
        parser->labels.count = 0;
    }
    step->width = step->conversion.width_is_argument ? parse_argument(parser) : NULL;
    step->precision = step->conversion.precision_is_argument ? parse_argument(parser) : NULL;
    step->value = parse_argument(parser);
    step->local_count = parser->most_locals;
    if (parser->depth || parser->many_fields)
        return;
    step->sole_field = parser->sole_field;
    step->label_count = parser->labels.count;
    step->labels = kt_parser_allocated(parser, kt_arena_copy(parser->arena, parser->labels.items,
                                                             step->label_count * sizeof(*step->labels)));
}

const struct kt_step *kt_parse_steps(struct kt_printfmt_parser *parser)
{
    struct kt_span rest = kt_parse_string(parser)->string;
    if (parser->problem[0])
        return NULL;
    rest.size = strlen(rest.data);
    size_t most = 1;
    for (size_t i = 0; i < rest.size; i++)
        most += rest.data[i] == '%';
    struct kt_step *steps = kt_parser_allocated(parser, KT_NEW(parser->arena, struct kt_step, most));
    char *literals = kt_parser_allocated(parser, kt_arena_alloc(parser->arena, rest.size, 1));

    for (struct kt_step *step = steps; !parser->problem[0];) {
        size_t before = rest.size;
        struct kt_span plain = kt_span_cut(&rest, '%');
        if (!step->literal.data)
            step->literal.data = literals;
        literals = mempcpy(literals, plain.data, plain.size);
        step->literal.size += plain.size;
        if (plain.size == before)
            break;
        if (!kt_conversion_parse(&rest, parser->ftrace->long_size, &step->conversion)) {
            kt_parser_fail(parser, "a conversion that the kernel does not have, before the arguments");
        } else if (step->conversion.letter == '%') {
            *literals++ = '%';
            step->literal.size++;
        } else {
            parse_arguments(parser, step++);
        }
    }
    /* The compiler only warns about arguments that no conversion takes. */
    while (kt_lexer_accept(&parser->lexer, ",") && parser->lexer.kind != KT_TOKEN_END)
        kt_parse_assignment(parser);
    return parser->problem[0] ? NULL : steps;
}

const struct kt_step *kt_parse_print_format(const kt_type *type, struct kt_span text,
                                            struct kt_buffer *constants, struct kt_printfmt_parser *parser)
{
    *parser = (struct kt_printfmt_parser){.ftrace = kt_ftrace_of(type->source),
                                          .type = type,
                                          .arena = &type->source->arena,
                                          .text = text,
                                          .constants = constants,
                                          .lexer = kt_lexer_start(text)};
    const struct kt_step *steps = kt_parse_steps(parser);
    if (parser->lexer.kind != KT_TOKEN_END)
        kt_parser_fail(parser, "expected the end");
    free(parser->labels.items);
    return parser->problem[0] ? NULL : steps;
}
