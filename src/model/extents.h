/*
 * Lanes whose bytes lie scattered through an input, as where a recorder writes a little of each CPU in turn.
 *
 * A format's survey appends each piece to its lane, and says where a chunk may end. Reading a chunk then
 * gives those pieces one after another. A long piece is kept as its place in the input. A short one is
 * copied, and so is one that the input does not hold as it is. Places and copies go to a scratch file, so
 * memory holds only a few words for each chunk. The result can be kept in the cache, with a summary of the
 * format's own.
 */
#ifndef KT_MODEL_EXTENTS_H
#define KT_MODEL_EXTENTS_H

#include "model/source.h"

struct kt_extents;

/* `files` are the input's, and outlive the extents. `expected_lanes`, which may be 0, helps to size the
 * chunks. */
kt_error *kt_extents_create(struct kt_source *source, const struct kt_file *files, size_t expected_lanes,
                            struct kt_extents **extents);
void kt_extents_free(struct kt_extents *extents);

/* Lanes are numbered from 0. The key is the format's own, and says what the lane is. */
kt_error *kt_extents_add_lane(struct kt_extents *extents, uint64_t key, uint32_t *lane);
size_t kt_extents_lane_count(const struct kt_extents *extents);
uint64_t kt_extents_key(const struct kt_extents *extents, uint32_t lane);
uint64_t kt_extents_lane_size(const struct kt_extents *extents, uint32_t lane);

/* Appends `bytes`, which lie at `offset` in one of the files. With no file they are copied. */
kt_error *kt_extents_add(struct kt_extents *extents, uint32_t lane, const struct kt_file *file,
                         uint64_t offset, struct kt_span bytes);
/* Counts the lane's open chunk as so much larger, for bytes that grow when they are decoded. */
void kt_extents_add_weight(struct kt_extents *extents, uint32_t lane, uint64_t weight);
/* How many times the lane's open chunk has reached the size that suits it; most often 0. */
uint64_t kt_extents_fullness(const struct kt_extents *extents, uint32_t lane);
kt_error *kt_extents_end_chunk(struct kt_extents *extents, uint32_t lane);
/* Appends a copy, in a new chunk if the open one is full. */
kt_error *kt_extents_add_record(struct kt_extents *extents, uint32_t lane, struct kt_span bytes);
/* Ends all open chunks, so that they can be read. More may be added afterwards. */
kt_error *kt_extents_flush(struct kt_extents *extents);
void kt_extents_clear_lane(struct kt_extents *extents, uint32_t lane);

/* Both are for a format's open(). `magic` names the format and the version of its survey. */
kt_error *kt_extents_save(struct kt_extents *extents, const char *magic, struct kt_span summary);
/* Fills empty extents and `summary` from the cache, if that has them. */
kt_error *kt_extents_load(struct kt_extents *extents, const char *magic, struct kt_buffer *summary,
                          bool *found);

/* As a format's next_chunk(). */
bool kt_extents_next_chunk(const struct kt_extents *extents, uint32_t lane, struct kt_chunk *chunk);
/* Fills the empty `to`. If the input has shrunk, that is an error, and `to` has what was left. */
kt_error *kt_extents_read(const struct kt_extents *extents, uint32_t lane, const struct kt_chunk *chunk,
                          struct kt_buffer *spare, struct kt_buffer *to);

typedef kt_error *kt_extents_visitor(struct kt_span chunk, void *data);
/* Reads each of the lane's chunks in turn. */
kt_error *kt_extents_visit(const struct kt_extents *extents, uint32_t lane, kt_extents_visitor *visit,
                           void *data);

#endif
