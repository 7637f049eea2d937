#include "engine/scan/freelist.h"

/* Only the worker takes from its stack, so what it sees on top cannot go away and come back. */
static struct kt_load *take_spare(struct kt_worker *worker)
{
    struct kt_load *spare = atomic_load(&worker->spares);
    while (spare && !atomic_compare_exchange_weak(&worker->spares, &spare, spare->next))
        continue;
    worker->spare_count -= !!spare;
    return spare;
}

void kt_load_borrow_memory(struct kt_load *load, struct kt_worker *worker)
{
    struct kt_load *spare = take_spare(worker);
    load->runner = worker;
    if (!spare)
        return;
    load->batch = spare->batch;
    load->picks = spare->picks;
    load->sightings = spare->sightings;
    load->type_counts = spare->type_counts;
    load->pid_counts = spare->pid_counts;
    load->digest = spare->digest;
    kt_error_free(spare->error);
    free(spare);
}

void kt_load_retire(struct kt_load *load, unsigned limit)
{
    struct kt_worker *worker = load->runner;
    if (!worker || worker->spare_count >= limit) {
        kt_load_free(load);
        free(load);
        return;
    }
    worker->spare_count++;
    load->next = atomic_load(&worker->spares);
    while (!atomic_compare_exchange_weak(&worker->spares, &load->next, load))
        continue;
}

void kt_worker_drop_spares(struct kt_worker *worker)
{
    for (struct kt_load *spare; (spare = take_spare(worker));)
        kt_load_retire(spare, 0);
}
