/* Kestrace: read Linux traces of any size. The manual is docs/api.md. */
#ifndef KESTRACE_KESTRACE_H
#define KESTRACE_KESTRACE_H

#include <kestrace/analysis.h>
#include <kestrace/arrow.h>
#include <kestrace/convert.h>
#include <kestrace/ctf_writer.h>
#include <kestrace/cursor.h>
#include <kestrace/error.h>
#include <kestrace/event.h>
#include <kestrace/kernel.h>
#include <kestrace/record.h>
#include <kestrace/trace.h>
#include <kestrace/view.h>

#endif
