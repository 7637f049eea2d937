/*
 * An option is declared once, as a row of a table. The command's parser and its help are made from that row,
 * and the man page and the shells' completions from the help. An analysis declares its own, so that Python
 * accepts the same ones as the command.
 */
#ifndef KT_BASE_OPTION_H
#define KT_BASE_OPTION_H

#include <stddef.h>

enum {
    KT_HEADING = -1, /* no option: its `help` is a title for those after it */
    KT_SETTING = -2, /* an analysis's, which reads it by name */
    KT_FIRST_OPTION_NUMBER = 256,
};

/* A table ends with a zeroed row. */
struct kt_option {
    int id;            /* its letter, one of the above, or a number from KT_FIRST_OPTION_NUMBER on */
    const char *name;  /* without the dashes; NULL if it has only a letter */
    const char *value; /* what the help calls it, such as FILE; NULL if it takes none */
    /* A list such as "a, b or c" at its start gives the values to complete. NULL keeps the option out of it.
     */
    const char *help;
};

#define KT_OPTION_HEADING(title)      \
    {                                 \
        KT_HEADING, NULL, NULL, title \
    }

#endif
