#include "formats/vmcore/ring_walk.h"

/* Above these, a page's `write` counts interruptions. */
#define WRITE_BITS 0xfffff
/* In the link to the oldest page: 1, or 2 while a writer is moving on from it. */
#define HEAD_FLAGS 3

struct walk {
    struct kt_crashed *kernel;
    uint64_t address; /* of the CPU's structure */
    struct kt_cpu_ring *ring;
    uint64_t reader, commit;
    kt_addresses pages; /* of struct buffer_page, whose link is its first member; 0 for a break in the ring */
};

static uint64_t get(const struct walk *walk, enum kt_crashed_member member)
{
    return kt_crashed_get(walk->kernel, walk->address, member);
}

static kt_error *add_break(struct kt_ring_lane *lane)
{
    bool has_one = lane->pages.count && lane->pages.items[lane->pages.count - 1].kind == KT_RING_UNLINKED;
    return has_one ? NULL : kt_ring_lane_add_page(lane, KT_RING_UNLINKED, 0, 0, 0);
}

/* `unknown` if the page is not in the dump. */
static struct kt_page_header header_of(const struct walk *walk, uint64_t data, uint32_t unknown)
{
    struct kt_page_layout layout = {walk->kernel->dump.big_endian, walk->kernel->long_size};
    char bytes[16];
    bool is_there = kt_vm_read(walk->kernel->vm, data, bytes, kt_page_header_size(layout));
    return is_there ? kt_page_header_at(bytes, layout) : (struct kt_page_header){.size = unknown};
}

static kt_error *add_page(struct walk *walk, uint64_t page)
{
    struct kt_crashed *kernel = walk->kernel;
    struct kt_ring_lane *lane = &walk->ring->committed;
    kernel->missed = false;
    uint64_t data = kt_crashed_get(kernel, page, KT_K_PAGE_DATA);
    uint32_t written = kt_crashed_get(kernel, page, KT_K_PAGE_WRITE) & WRITE_BITS;
    uint32_t read = page == walk->reader ? (uint32_t)kt_crashed_get(kernel, page, KT_K_PAGE_READ) : 0;
    if (kernel->missed || !data || data % kernel->dump.page_size)
        return add_break(lane);
    if (written && page != walk->reader && page != walk->commit)
        return kt_ring_lane_add_page(lane, KT_RING_PAGE_OF_KNOWN_SIZE, data, 0, written);
    /* The pages of an earlier boot have events and no `write`. A page of zeros has lost what was written. */
    struct kt_page_header header = header_of(walk, data, written);
    bool is_blank = !header.time && !header.size && written > read && !get(walk, KT_K_CPU_COMMITTING);
    return header.size > read || (header.flags && !read) || is_blank
               ? kt_ring_lane_add_page(lane, KT_RING_PAGE, data, read, 0)
               : NULL;
}

static kt_error *add_loss(struct walk *walk, uint64_t count)
{
    count = kt_narrow(count, walk->kernel->long_size, false);
    return count ? kt_ring_lane_add_page(&walk->ring->committed, KT_RING_LOSS, count, 0, 0) : NULL;
}

/* Leaves the ring's pages in order, from the one that `head_page` names, which writers do not keep up. */
static kt_error *list_ring(struct walk *walk, uint64_t *pages_left)
{
    uint64_t head = get(walk, KT_K_CPU_HEAD), count = get(walk, KT_K_CPU_PAGE_COUNT);
    kt_addresses *pages = &walk->pages;
    KT_TRY(kt_crashed_list(walk->kernel, head, (size_t)*pages_left, pages));
    *pages_left -= KT_MIN(*pages_left, pages->count);
    KT_NEED(KT_PUSH(pages, 0));
    memmove(pages->items + 1, pages->items, (pages->count - 1) * sizeof(*pages->items));
    pages->items[0] = head;
    /* If the two ends have met, only a link was wrong. */
    size_t kept = 0;
    for (size_t i = 0; i < pages->count; i++)
        if (pages->items[i] || pages->count != count + 1)
            pages->items[kept++] = pages->items[i];
    pages->count = kept;
    return NULL;
}

/* The place of the oldest page, or of the break in which it lies. */
static size_t find_head(struct walk *walk)
{
    const kt_addresses *pages = &walk->pages;
    size_t found = 0;
    for (size_t i = 0; i < pages->count; i++) {
        uint64_t before = pages->items[i ? i - 1 : pages->count - 1];
        if (before && kt_crashed_word(walk->kernel, before) & HEAD_FLAGS)
            return i;
        found = pages->items[i] ? found : i;
    }
    return found;
}

static kt_error *add_ring(struct walk *walk, uint64_t *pages_left)
{
    KT_TRY(list_ring(walk, pages_left));
    const kt_addresses *pages = &walk->pages;
    size_t head = find_head(walk), length = 0;
    while (length < pages->count && pages->items[(head + length) % pages->count] != walk->commit)
        length++;
    /* What follows a break that holds the commit page is old. */
    bool is_linked = length < pages->count;
    for (size_t i = 0; i < length; i++) {
        uint64_t page = pages->items[(head + i) % pages->count];
        if (!page && !is_linked)
            break;
        KT_TRY(page == walk->reader ? NULL : add_page(walk, page));
    }
    KT_TRY(is_linked ? NULL : add_break(&walk->ring->committed));
    return add_page(walk, walk->commit);
}

static kt_error *add_doubtful(struct walk *walk, uint64_t *pages_left)
{
    struct kt_crashed *kernel = walk->kernel;
    uint64_t tail = get(walk, KT_K_CPU_TAIL), page = walk->commit;
    struct kt_ring_lane *lane = &walk->ring->doubtful;
    for (uint64_t left = KT_MIN(get(walk, KT_K_CPU_PAGE_COUNT), *pages_left); left; left--, --*pages_left) {
        kernel->missed = false;
        uint64_t data = kt_crashed_get(kernel, page, KT_K_PAGE_DATA);
        uint32_t written = kt_crashed_get(kernel, page, KT_K_PAGE_WRITE) & WRITE_BITS;
        size_t start = page == walk->commit ? header_of(walk, data, written).size : 0;
        if (kernel->missed || data % kernel->dump.page_size)
            break;
        if (written > start)
            KT_TRY(kt_ring_lane_add_page(lane, KT_RING_PAGE_UNCOMMITTED, data, (uint32_t)start, written));
        if (page == tail)
            return NULL;
        page = kt_crashed_word(kernel, page) & ~(uint64_t)HEAD_FLAGS;
    }
    /* Without the tail, these may be old pages. */
    lane->pages.count = 0;
    return add_break(lane);
}

static kt_error *walk_ring(struct walk *walk, uint64_t *pages_left)
{
    struct kt_crashed *kernel = walk->kernel;
    kernel->missed = false;
    walk->reader = get(walk, KT_K_CPU_READER);
    walk->commit = get(walk, KT_K_CPU_COMMIT);
    uint64_t overwritten = get(walk, KT_K_CPU_OVERRUN) - get(walk, KT_K_CPU_LAST_OVERRUN),
             lost = get(walk, KT_K_CPU_LOST);
    uint64_t dropped = get(walk, KT_K_CPU_DROPPED) + get(walk, KT_K_CPU_COMMIT_OVERRUN);
    bool was_writing = get(walk, KT_K_CPU_COMMITTING);
    if (get(walk, KT_K_CPU_NUMBER) != (uint64_t)walk->ring->committed.cpu || kernel->missed)
        return add_break(&walk->ring->committed);
    walk->ring->dropped = dropped;
    KT_TRY(add_loss(walk, lost));
    KT_TRY(add_page(walk, walk->reader));
    if (walk->commit != walk->reader) {
        KT_TRY(add_loss(walk, overwritten));
        KT_TRY(add_ring(walk, pages_left));
    }
    return was_writing ? add_doubtful(walk, pages_left) : NULL;
}

kt_error *kt_ring_walk(struct kt_crashed *kernel, uint64_t address, uint64_t *pages_left,
                       struct kt_cpu_ring *ring)
{
    struct walk walk = {.kernel = kernel, .address = address, .ring = ring};
    kt_error *error = walk_ring(&walk, pages_left);
    free(walk.pages.items);
    return error;
}
