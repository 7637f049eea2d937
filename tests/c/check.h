/* A C test is a program: it runs the case named by its first argument, or with none lists its cases. */
#ifndef KT_TESTS_CHECK_H
#define KT_TESTS_CHECK_H

#include <kestrace/kestrace.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noreturn)) static inline void check_failed(const char *file, int line, const char *what,
                                                          const char *detail)
{
    fprintf(stderr, "%s:%d: %s %s\n", file, line, what, detail);
    abort();
}

#define CHECK(condition) \
    ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, "does not hold"))

static inline void check_ok(const char *file, int line, const kt_error *error)
{
    if (error)
        check_failed(file, line, "unexpected error:", kt_error_message(error));
}

static inline void check_text(const char *file, int line, const char *text, const char *expected)
{
    if (!text || strcmp(text, expected) != 0)
        check_failed(file, line, "wrong text:", text ? text : "NULL");
}

static inline void check_error(const char *file, int line, kt_error *error, kt_cause cause, const char *part)
{
    if (!error || kt_error_cause(error) != cause || !strstr(kt_error_message(error), part))
        check_failed(file, line, "wrong error:", error ? kt_error_message(error) : "none");
    kt_error_free(error);
}

#define OK(call) check_ok(__FILE__, __LINE__, call)
#define CHECK_TEXT(text, expected) check_text(__FILE__, __LINE__, text, expected)
#define CHECK_ERROR(call, cause, part) check_error(__FILE__, __LINE__, call, cause, part)

struct test_case {
    const char *name;
    void (*run)(char **arguments);
};

#define CASE(name)  \
    {               \
#name, name \
    }

static inline int run_cases(const struct test_case *cases, char **argv)
{
    for (; cases->name; cases++) {
        if (!argv[1]) {
            puts(cases->name);
        } else if (strcmp(argv[1], cases->name) == 0) {
            cases->run(argv + 2);
            return 0;
        }
    }
    return argv[1] ? 2 : 0;
}

/* Seeded, and the same everywhere. */
static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

#endif
