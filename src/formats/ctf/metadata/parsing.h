/* What the two metadata parsers share. */
#ifndef KT_CTF_METADATA_PARSING_H
#define KT_CTF_METADATA_PARSING_H

#include "formats/ctf/metadata/schema.h"

#include <inttypes.h>

/* Of a structure's members, a block's attributes, the environment and the clocks. */
#define KT_CTF_LIST_LIMIT 16384

#define KT_CTF_FAIL(line, format, ...) \
    kt_fail(KT_BAD_INPUT, "line %" PRIu32 ": " format, (uint32_t)(line), ##__VA_ARGS__)

kt_error *kt_tsdl_parse(struct kt_ctf_schema *schema, struct kt_span text);
kt_error *kt_ctf_json_parse(struct kt_ctf_schema *schema, struct kt_span text);

kt_error *kt_ctf_warn(struct kt_ctf_schema *schema, uint32_t line, const char *format, ...) KT_PRINTF(3, 4);
/* Counts what takes about as much memory or time as a field against their limit, which aliases multiply. */
kt_error *kt_ctf_charge(struct kt_ctf_schema *schema, uint32_t line, size_t fields);

/* The same for a search that looked at so many names. */
static inline kt_error *kt_ctf_charge_search(struct kt_ctf_schema *schema, uint32_t line, size_t names)
{
    return kt_ctf_charge(schema, line, names / 256);
}

/* Gives `parent` its own copy of these members. What they hold in turn is not copied. */
kt_error *kt_ctf_adopt(struct kt_ctf_schema *schema, struct kt_ctf_class *parent,
                       const struct kt_ctf_class *members, size_t count);
/* Replaces all that the class holds with copies. */
kt_error *kt_ctf_unshare(struct kt_ctf_schema *schema, struct kt_ctf_class *class);
kt_error *kt_ctf_keep_scope(struct kt_ctf_schema *schema, const struct kt_ctf_class *class,
                            struct kt_ctf_class **scope);

kt_error *kt_ctf_add_setting(struct kt_ctf_schema *schema, uint32_t line, struct kt_ctf_setting setting);
kt_error *kt_ctf_add_clock(struct kt_ctf_schema *schema, uint32_t line, struct kt_ctf_clock_class clock);
kt_error *kt_ctf_add_stream(struct kt_ctf_schema *schema, struct kt_ctf_stream_class stream);
kt_error *kt_ctf_add_event(struct kt_ctf_schema *schema, struct kt_ctf_event_class event);

/* resolve.c: finds every length and selector in the last of these scopes. */
kt_error *kt_ctf_resolve(struct kt_ctf_schema *schema, struct kt_ctf_class *const *scopes,
                         enum kt_ctf_scope scope);
/* complete.c: fails if two members of a structure or a variant in it have one name. */
kt_error *kt_ctf_check_names(const struct kt_ctf_class *class);
/* complete.c: joins events to streams, checks the whole, and lays out the decoded forms. */
kt_error *kt_ctf_complete(struct kt_ctf_schema *schema);

static inline bool kt_is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

#endif
