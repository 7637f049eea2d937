#include "formats/text/infer/system_calls.h"

#include <stdio.h>

#define NAME_LIMIT 48

/* "name: ", perhaps after the argument's type. Gives the name with its colon. */
static bool parse_key(struct kt_span *rest, struct kt_span *key)
{
    size_t start = 0, at = 0;
    for (; at < KT_MIN(rest->size, 2 * NAME_LIMIT) &&
           (kt_is_word(rest->data[at]) || rest->data[at] == ' ' || rest->data[at] == '*');
         at++)
        start = kt_is_word(rest->data[at]) ? start : at + 1;
    if (at == start || at - start > NAME_LIMIT || !kt_span_starts(kt_span_from(*rest, at), ": "))
        return false;
    *key = (struct kt_span){rest->data + start, at + 1 - start};
    kt_advance(rest, at + 2);
    return true;
}

/* It ends at the first quote that the next argument, or the end, follows. `least` is its size if that is
 * known. */
static struct kt_span parse_string(struct kt_span *rest, size_t least)
{
    struct kt_span text = *rest, key;
    for (size_t size = least; size < text.size; size++) {
        struct kt_span after = *rest = kt_span_from(text, size + 1);
        if (text.data[size] != '"')
            continue;
        kt_consume(&after, "...");
        *rest = after;
        if (!after.size || (kt_consume(&after, ", ") && parse_key(&after, &key)))
            return (struct kt_span){text.data, size};
    }
    *rest = kt_span_from(text, text.size);
    return text;
}

/* "(61:62, ...)", or from trace-cmd "({0x61,0x62})". Returns how many bytes the kernel's form has. */
static size_t skip_bytes(struct kt_span *rest)
{
    struct kt_span bytes = kt_span_cut(rest, ')');
    kt_consume_suffix(&bytes, ", ...");
    return (bytes.size + 1) / 3;
}

bool kt_arguments_visit(struct kt_span text, kt_pair_visit *visit, void *data)
{
    struct kt_span rest = kt_span_trim(text);
    struct kt_text_pair pair = {0};
    if (kt_span_starts(rest, "sys_") && kt_consume_suffix(&rest, ")"))
        kt_span_cut(&rest, '(');
    bool is_list = !rest.size;
    for (; parse_key(&rest, &pair.key); kt_consume(&rest, ", ")) {
        is_list = true;
        pair.value = (struct kt_span){rest.data, 0};
        while (pair.value.size < rest.size && rest.data[pair.value.size] != ',' &&
               rest.data[pair.value.size] != ' ')
            pair.value.size++;
        kt_advance(&rest, pair.value.size);
        visit(&pair, data);
        bool is_buffer = kt_consume(&rest, " (");
        size_t size = is_buffer ? skip_bytes(&rest) : 0;
        if (!kt_consume(&rest, " \""))
            continue;
        char key[NAME_LIMIT + sizeof("___val:")];
        snprintf(key, sizeof(key), "__%.*s_val:", (int)pair.key.size - 1, pair.key.data);
        struct kt_text_pair string = {.key = kt_span_of(key), .value = parse_string(&rest, size)};
        /* A buffer's text has dots for what cannot be printed, so it is not the field's value. */
        if (!is_buffer)
            visit(&string, data);
    }
    return is_list;
}
