#include "symbols/demangle.h"

#include "base/library.h"

/* libstdc++ keeps its tables on the stack, some 50 bytes for each of the name's. */
#define CXX_NAME_LIMIT 4096
#define RUST_HASH_SIZE 17

static bool is_rust_hash(struct kt_span word)
{
    uint64_t hash;
    struct kt_span digits = kt_span_from(word, 1);
    return word.size == RUST_HASH_SIZE && word.data[0] == 'h' && kt_span_parse_digits(&digits, 16, &hash) &&
           !digits.size;
}

static bool put_rust_escape(struct kt_span code, struct kt_buffer *out)
{
    static const char *const codes[] = {"@SP", "*BP", "&RF", "<LT", ">GT", "(LP", ")RP", ",C"};
    struct kt_span digits = kt_span_from(code, 1);
    uint64_t character = 0;
    for (size_t i = 0; i < KT_COUNT(codes); i++)
        if (kt_span_is(code, codes[i] + 1))
            character = (uint8_t)codes[i][0];
    if (!character &&
        !(kt_span_starts(code, "u") && kt_span_parse_digits(&digits, 16, &character) && !digits.size))
        return false;
    if (character >= ' ' && character <= '~')
        kt_put_char(out, (char)character);
    else
        kt_put_format(out, "\\u{%x}", (unsigned)character);
    return true;
}

static bool put_rust_word(struct kt_span word, struct kt_buffer *out)
{
    for (word = kt_span_from(word, kt_span_starts(word, "_$")); word.size;) {
        bool is_escape = word.data[0] == '$', is_separator = kt_span_starts(word, "..");
        if (!is_escape)
            kt_put(out, is_separator ? "::" : word.data, 1 + is_separator);
        word = kt_span_from(word, 1 + is_separator);
        if (is_escape && !put_rust_escape(kt_span_cut(&word, '$'), out))
            return false;
    }
    return true;
}

/* Rust's older scheme looks like a nested C++ name whose last part is a hash. */
static bool demangle_legacy_rust(struct kt_span rest, struct kt_buffer *out)
{
    uint64_t size;
    for (size_t count = 0; kt_span_parse_digits(&rest, 10, &size) && size < rest.size; count++) {
        struct kt_span word = {rest.data, (size_t)size};
        rest = kt_span_from(rest, word.size);
        if (rest.data[0] == 'E')
            return count && is_rust_hash(word) && (rest.size == 1 || rest.data[1] == '.');
        kt_put_text(out, count ? "::" : "");
        if (!put_rust_word(word, out))
            break;
    }
    return false;
}

static bool demangle_cxx(struct kt_demangler *demangler, struct kt_span name, struct kt_buffer *out)
{
    if (!demangler->has_tried)
        kt_error_free(kt_library_load("libstdc++.so.6", "__cxa_demangle", (void *)&demangler->cxx));
    demangler->has_tried = true;
    if (!demangler->cxx || name.size > CXX_NAME_LIMIT)
        return false;
    int status = -1;
    char *mangled = strndup(name.data, name.size),
         *text = mangled ? demangler->cxx(mangled, NULL, NULL, &status) : NULL;
    if (text)
        kt_put_text(out, text);
    out->failed |= status == -1;
    free(mangled);
    free(text);
    return status == 0;
}

void kt_demangle(struct kt_demangler *demangler, struct kt_span name, struct kt_buffer *out)
{
    size_t start = out->size;
    if ((kt_span_starts(name, "_ZN") && demangle_legacy_rust(kt_span_from(name, 3), out)) ||
        (kt_span_starts(name, "_R") && kt_demangle_rust_v0(kt_span_from(name, 2), out)))
        return;
    out->size = start;
    if (!kt_span_starts(name, "_Z") || !demangle_cxx(demangler, name, out))
        kt_put_span(out, name);
}
