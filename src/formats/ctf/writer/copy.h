/* What the two halves of copying CTF share: one declares a class for writing, the other gives its values. */
#ifndef KT_FORMATS_CTF_WRITER_COPY_H
#define KT_FORMATS_CTF_WRITER_COPY_H

#include "formats/ctf/ctf.h"
#include "formats/ctf/writer/export.h"

/* For a class whose length or tag the copy cannot refer to. They are kept in a plan's `remedies`. */
enum {
    KT_OUT_TAGGED = 1,  /* a tag of its own comes before it */
    KT_OUT_WRAPPED = 2, /* it lies in a structure of its own, to have a place for that tag or length */
};

/* Whether a member of the packet context is copied. It goes to each event's context, as it may change. */
static inline bool kt_out_moves_to_context(const struct kt_out_group *group,
                                           const struct kt_ctf_class *member)
{
    return !member->roles && !member->is_hidden && !(group->has_cpu && strcmp(member->name, "cpu_id") == 0);
}

#endif
