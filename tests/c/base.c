/* The tuned helpers, against plain ways of doing the same. */
#include "check.h"

#include "base/text/digits.h"
#include "base/text/escape.h"
#include "base/text/pattern.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <regex.h>

static void check_number(uint64_t value, unsigned width)
{
    char ours[128], plain[128];
    char *at = kt_write_unsigned(ours, value);
    *at++ = ' ';
    at = kt_write_signed(at, (int64_t)value);
    *at++ = ' ';
    *kt_write_hex(at, value, width) = '\0';
    snprintf(plain, sizeof(plain), "%" PRIu64 " %" PRId64 " %0*" PRIx64, value, (int64_t)value, (int)width,
             value);
    CHECK_TEXT(ours, plain);
}

static void digits(char **arguments)
{
    uint64_t seed = 1;
    (void)arguments;
    for (uint64_t power = 1, i = 0; i < 20; i++, power *= 10)
        for (uint64_t near = power - 1; near <= power + 1; near++)
            check_number(near, 1);
    check_number(UINT64_MAX, 1);
    check_number((uint64_t)INT64_MIN, 16);
    for (unsigned i = 0; i < 200000; i++) {
        uint64_t high = next_random(&seed);
        check_number((high << 33 ^ next_random(&seed)) >> i % 64, 1 + i % 16);
    }
}

static void every_control_is_found_anywhere(char **arguments)
{
    (void)arguments;
    for (size_t place = 0; place < 700; place += 7) {
        for (int byte = 0; byte < 256; byte++) {
            struct kt_buffer text = {0};
            kt_put_repeated(&text, 'a', 700);
            text.data[place] = (char)byte;
            kt_escape_controls(&text, 0);
            bool is_plain = byte == '\n' || byte == '\t' || (byte >= ' ' && byte < 0x7f);
            CHECK(text.size == (is_plain ? 700U : 703U) &&
                  text.data[place] == (is_plain ? (char)byte : '\\'));
            kt_buffer_free(&text);
        }
    }
}

static void random_text(uint64_t *seed, const char *const *pieces, size_t piece_count, struct kt_buffer *text)
{
    text->size = 0;
    for (uint64_t left = 1 + next_random(seed) % 4; left; left--)
        kt_put_text(text, pieces[next_random(seed) % piece_count]);
}

static void patterns_agree_with_the_c_library(char **arguments)
{
    static const char *const globs[] = {"a",    "b",           "*",   "?", "[ab]", "[!a]",
                                        "[]a]", "[[:digit:]]", "\\*", ".", "+",    "("};
    static const char *const regexes[] = {"a", "B", ".",           "a*",       "[^a]", "+",
                                          "(", "?", "\\(a\\|b\\)", "b\\{2\\}", "\\.",  "[\\]"};
    static const char *const letters[] = {"a", "b", "a", "b", "1", "*", ".", "+", "(", "]", "\\"};
    struct kt_buffer pattern = {0}, text = {0};
    struct kt_matcher matcher = {0};
    uint64_t seed = 2;
    (void)arguments;
    for (int round = 0; round < 2000; round++) {
        bool is_glob = round % 2;
        struct kt_pattern *ours;
        regex_t theirs;
        random_text(&seed, is_glob ? globs : regexes, KT_COUNT(globs), &pattern);
        OK(kt_pattern_compile(kt_buffer_since(&pattern, 0), is_glob ? KT_SYNTAX_GLOB : KT_SYNTAX_BASIC,
                              &ours));
        CHECK(regcomp(&theirs, is_glob ? "a" : kt_buffer_text(&pattern), REG_ICASE | REG_NOSUB) == 0);
        for (int i = 0; i < 30; i++) {
            random_text(&seed, letters, KT_COUNT(letters), &text);
            int miss = is_glob ? fnmatch(kt_buffer_text(&pattern), kt_buffer_text(&text), 0)
                               : regexec(&theirs, kt_buffer_text(&text), 0, NULL, 0);
            CHECK(kt_pattern_matches(ours, kt_buffer_since(&text, 0), &matcher) == !miss);
        }
        regfree(&theirs);
        kt_pattern_free(ours);
    }
    kt_matcher_free(&matcher);
    kt_buffer_free(&pattern);
    kt_buffer_free(&text);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(digits), CASE(every_control_is_found_anywhere), CASE(patterns_agree_with_the_c_library), {0}};
    (void)argc;
    return run_cases(cases, argv);
}
