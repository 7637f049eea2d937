/*
 * What it costs one core just to get at a trace's events, by each of the ways that the reader could use.
 *
 *     floor TRACE.dat OFFSET
 *
 * The file must hold plain little-endian 64-bit pages of 4 KiB from OFFSET on. It prints a line for each way:
 * its name, the seconds that it took and the records that it saw.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define PAGE 4096
#define HEADER 16
#define CHUNK ((size_t)256 * 1024)
#define SIDE_BY_SIDE 8
#define MOST_RECORDS (PAGE / 8)

/* As the reader does, each walk leaves every record's place, time and type in columns. */
struct columns {
    uint32_t offset[CHUNK / 8], delta[CHUNK / 8], type[CHUNK / 8];
};

typedef size_t walker(const char *pages, size_t size, struct columns *columns);

static uint32_t word_at(const char *at)
{
    uint32_t word;
    memcpy(&word, at, sizeof(word));
    return word;
}

static size_t touch(const char *pages, size_t size, struct columns *columns)
{
    for (size_t at = 0; at < size; at += 64)
        columns->type[0] += word_at(pages + at);
    return 0;
}

static size_t walk(const char *pages, size_t size, struct columns *columns)
{
    size_t count = 0;
    for (uint32_t page = 0; page + PAGE <= size; page += PAGE) {
        uint32_t end = page + HEADER + (word_at(pages + page + 8) & (PAGE - 1));
        for (uint32_t at = page + HEADER; at + 8 <= end && end <= page + PAGE; count++) {
            uint32_t word = word_at(pages + at), next = word_at(pages + at + 4), kind = word & 31;
            columns->offset[count] = at;
            columns->delta[count] = word >> 5;
            columns->type[count] = next & 0xffff;
            if (__builtin_expect(kind - 1 < 28, 1))
                at += 4 + 4 * kind;
            else
                at += kind >= 30 ? 8 : 8 + ((next - 4) & (PAGE - 1));
        }
    }
    return count;
}

#ifdef __x86_64__
/* Eight pages at once, one in each lane of a vector. The results are then put back in order. */
__attribute__((target("avx2"))) static size_t walk_wide(const char *pages, size_t size,
                                                        struct columns *columns)
{
    static uint32_t seen[3][MOST_RECORDS][SIDE_BY_SIDE];
    const __m256i four = _mm256_set1_epi32(4), eight = _mm256_set1_epi32(8),
                  in_page = _mm256_set1_epi32(PAGE - 1);
    const int *base = (const int *)(const void *)pages;
    size_t count = 0, first = 0;
    for (; first + (size_t)SIDE_BY_SIDE * PAGE <= size; first += (size_t)SIDE_BY_SIDE * PAGE) {
        __m256i page = _mm256_add_epi32(_mm256_set1_epi32((int)first),
                                        _mm256_slli_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), 12));
        __m256i at = _mm256_add_epi32(page, _mm256_set1_epi32(HEADER)), counts = _mm256_setzero_si256();
        __m256i used = _mm256_min_epi32(_mm256_and_si256(_mm256_i32gather_epi32(base + 2, page, 1), in_page),
                                        _mm256_set1_epi32(PAGE - HEADER));
        __m256i last = _mm256_sub_epi32(_mm256_add_epi32(at, used), _mm256_set1_epi32(7));
        for (size_t step = 0; step < MOST_RECORDS; step++) {
            __m256i live = _mm256_cmpgt_epi32(last, at);
            if (_mm256_testz_si256(live, live))
                break;
            __m256i word = _mm256_mask_i32gather_epi32(four, base, at, live, 1);
            __m256i next = _mm256_mask_i32gather_epi32(four, base + 1, at, live, 1);
            __m256i kind = _mm256_and_si256(word, _mm256_set1_epi32(31));
            __m256i sized = _mm256_or_si256(_mm256_cmpeq_epi32(kind, _mm256_setzero_si256()),
                                            _mm256_cmpeq_epi32(kind, _mm256_set1_epi32(29)));
            __m256i length = _mm256_add_epi32(four, _mm256_slli_epi32(kind, 2));
            length = _mm256_blendv_epi8(length, eight, _mm256_cmpgt_epi32(kind, _mm256_set1_epi32(29)));
            length = _mm256_blendv_epi8(
                length, _mm256_add_epi32(eight, _mm256_and_si256(_mm256_sub_epi32(next, four), in_page)),
                sized);
            memcpy(seen[0][step], &at, sizeof(at));
            memcpy(seen[1][step], &word, sizeof(word));
            memcpy(seen[2][step], &next, sizeof(next));
            counts = _mm256_sub_epi32(counts, live);
            at = _mm256_add_epi32(at, _mm256_and_si256(length, live));
        }
        uint32_t lengths[SIDE_BY_SIDE];
        memcpy(lengths, &counts, sizeof(counts));
        for (size_t lane = 0; lane < SIDE_BY_SIDE; lane++) {
            for (size_t step = 0; step < lengths[lane]; step++, count++) {
                columns->offset[count] = seen[0][step][lane];
                columns->delta[count] = seen[1][step][lane] >> 5;
                columns->type[count] = seen[2][step][lane] & 0xffff;
            }
        }
    }
    return count + walk(pages + first, size - first, columns);
}
#endif

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* A mapping is made and dropped for each chunk, as flat memory demands. */
static int measure(const char *name, int fd, off_t offset, off_t end, int maps, walker *walk_chunk)
{
    static char buffer[CHUNK];
    static struct columns columns;
    size_t records = 0;
    double start = now();
    for (; offset < end; offset += (off_t)CHUNK) {
        size_t size = (size_t)(end - offset) < CHUNK ? (size_t)(end - offset) : CHUNK;
        char *pages = maps ? mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, offset) : buffer;
        if (maps ? pages == MAP_FAILED : pread(fd, buffer, size, offset) != (ssize_t)size) {
            perror(name);
            return 1;
        }
        records += walk_chunk(pages, size, &columns);
        if (maps)
            munmap(pages, size);
    }
    printf("%s\t%.4f\t%zu\n", name, now() - start, records);
    return 0;
}

int main(int argc, char **argv)
{
    struct stat file;
    int fd = argc == 3 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 || fstat(fd, &file) != 0) {
        fputs("usage: floor TRACE.dat OFFSET\n", stderr);
        return 2;
    }
    off_t offset = strtoll(argv[2], NULL, 10), end = file.st_size;
    int failed = measure("pread", fd, offset, end, 0, touch);
    failed |= measure("mmap", fd, offset, end, 1, touch);
    failed |= measure("pread, walk", fd, offset, end, 0, walk);
    failed |= measure("mmap, walk", fd, offset, end, 1, walk);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        failed |= measure("pread, AVX2 walk", fd, offset, end, 0, walk_wide);
#endif
    return failed;
}
