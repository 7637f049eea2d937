/*
 * The layouts of events that `key=value` does not describe well enough. In a pattern, `~` is any number of
 * spaces, `$` is the end, and `%` with a letter is a hole: see enum kt_reading. What follows the pattern in a
 * line may hold more fields, as keys and values.
 */
#ifndef KT_TEXT_INFER_TEMPLATE_H
#define KT_TEXT_INFER_TEMPLATE_H

#include "formats/text/parse/consume.h"

#define KT_HOLE_LIMIT 10
#define KT_NO_HOLE (-1)
#define KT_TEMPLATE_LIMIT 8 /* for one event */

/* How a field's text becomes its value. */
enum kt_reading {
    KT_READ_TEXT = 's', /* as a hole, as little as lets the rest match */
    KT_READ_NAME = 'n', /* the same, but no longer than a task's name can be */
    KT_READ_LONG = 'l', /* the same, but as much as lets the rest match */
    KT_READ_WORD = 'w',
    KT_READ_SYMBOL = 'f',   /* a function, perhaps with its module */
    KT_READ_NUMBER = 'd',   /* decimal, or hex after 0x */
    KT_READ_ARGUMENT = 'g', /* the same, but unsigned: a system call's, in the newer kernels */
    KT_READ_HEX = 'x',
    KT_READ_OCTAL = 'o',
    KT_READ_RESULT = 'r',  /* a system call's, in hex */
    KT_READ_WORDS = 'e',   /* a number, or the words that the kernel prints for one */
    KT_READ_SECONDS = 't', /* with a fraction; the value is in nanoseconds */
    KT_READ_DEVICE = 'v',  /* major,minor */
    KT_READ_HEX_LIST = 'a',
    KT_READ_FRAMES = 'k', /* the lines after the first */
    KT_READ_PERF_FRAMES = 'p',
};

struct kt_template {
    const char *events; /* split by '|'; one that ends in '*' is a prefix */
    const char *pattern;
    const char *fields; /* a name for each hole, split by spaces; "-" for none */
    bool tells_event;   /* the kernel prints no name, so the pattern has to tell */
};

struct kt_templates {
    const struct kt_template *items[KT_TEMPLATE_LIMIT];
    unsigned count;
};

struct kt_match {
    int which;     /* -1 if none fits */
    bool runs_out; /* the text ended where a template went on */
    struct kt_span holes[KT_HOLE_LIMIT];
    struct kt_span rest; /* of the first line */
};

/* A profiler's samples have the same templates whatever their names. */
void kt_templates_find(struct kt_span event, bool is_sample, struct kt_templates *templates);
/* `text` is what follows the event's name. */
void kt_templates_match(const struct kt_templates *templates, struct kt_span text, struct kt_match *match);
/* Which of its holes has that field; or KT_NO_HOLE. */
int8_t kt_template_hole(const struct kt_template *template, const char *field);
/* The name of the event that the kernel prints this way with no name; or NULL. */
const char *kt_template_identify(struct kt_span text);
/* The system that the kernel's event of this name is in; or NULL. */
const char *kt_system_of(struct kt_span event);

#endif
