/* A command's help, laid out from its options. man/help_text.py reads this layout back. */
#include "cli/cli.h"

#include <stdio.h>

#define WIDTH 104
#define DESCRIPTION_COLUMN 23

static void put_wrapped(struct kt_buffer *out, struct kt_span text, size_t indent)
{
    for (size_t column = indent; text.size;) {
        struct kt_span word = kt_span_cut(&text, ' ');
        if (column > indent && column + 1 + word.size > WIDTH) {
            kt_put_format(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        kt_put_format(out, "%s%.*s", column > indent ? " " : "", (int)word.size, word.data);
        column += (column > indent) + word.size;
    }
    kt_put_char(out, '\n');
}

static void put_paragraphs(struct kt_buffer *out, const char *text)
{
    for (struct kt_span rest = kt_span_of(text ? text : ""); rest.size;) {
        kt_put_char(out, '\n');
        put_wrapped(out, kt_span_cut(&rest, '\n'), 0);
    }
}

static void put_option(struct kt_buffer *out, const struct kt_option *option)
{
    size_t start = out->size;
    if (option->id > 0 && option->id < KT_FIRST_OPTION_NUMBER)
        kt_put_format(out, "  -%c%s", option->id, option->name ? ", " : "");
    else
        kt_put_text(out, "      ");
    if (option->name)
        kt_put_format(out, "--%s", option->name);
    if (option->value)
        kt_put_format(out, " %s", option->value);
    if (out->size - start >= DESCRIPTION_COLUMN) {
        kt_put_char(out, '\n');
        start = out->size;
    }
    kt_put_repeated(out, ' ', DESCRIPTION_COLUMN - (ptrdiff_t)(out->size - start));
    put_wrapped(out, kt_span_of(option->help), DESCRIPTION_COLUMN);
}

kt_error *print_help(const struct command *command)
{
    struct kt_buffer out = {0};
    kt_put_format(&out, "Usage: kestrace %s [OPTIONS] %s\n", command->name,
                  command->operands ? command->operands : "[TRACE...]");
    put_paragraphs(&out, command->about);
    const struct kt_option *first = next_option(command, NULL);
    for (const struct kt_option *option = first; option; option = next_option(command, option)) {
        if (option == first || option->id == KT_HEADING)
            kt_put_char(&out, '\n');
        if (option->id == KT_HEADING)
            put_wrapped(&out, kt_span_of(option->help), 0);
        else if (option->help)
            put_option(&out, option);
    }
    put_paragraphs(&out, command->notes);
    kt_put_text(&out, "\nExamples:\n");
    for (struct kt_span rest = kt_span_of(command->examples); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        kt_put_format(&out, "  %.*s\n", (int)line.size, line.data);
    }
    fputs(kt_buffer_text(&out), stdout);
    kt_error *error = out.failed ? kt_no_memory() : NULL;
    kt_buffer_free(&out);
    return error;
}
