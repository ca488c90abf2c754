/* Who is blamed for a stall, in jobs larger than the other tests can start. */
#include "tests/support/testing.h"

#include "comm/pulse.h"
#include "engine/watch/verdict.h"

#include <stdio.h>
#include <string.h>

enum { RANKS = 64 };

static void all_wait(rank_news ranks[RANKS], rank_wait wait)
{
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (rank_news){
            .note = {.idle_ticks = STUCK_TICKS, .step = 7, .task = TASK_STEP, .wait = wait}};
        snprintf(ranks[i].note.host.text, sizeof(host_name), "node%d", i / 8);
    }
}

static void assert_says(const rank_news ranks[RANKS], int own, const char *words)
{
    assert_true(verdict_is_stuck(ranks, RANKS, own));
    verdict_text verdict = verdict_describe(ranks, RANKS, own, 600);
    if (!strstr(verdict.text, words))
        fail_test("\"%s\" lacks \"%s\"", verdict.text, words);
}

static void one_busy_rank_keeps_the_job_alive_unless_another_is_silent(void **state)
{
    (void)state;
    rank_news ranks[RANKS];
    all_wait(ranks, WAIT_RANKS);
    ranks[9].note.idle_ticks = STUCK_TICKS - 1;
    ranks[20].silent_ticks = STUCK_TICKS - 1;
    assert_false(verdict_is_stuck(ranks, RANKS, 0));
    ranks[20].silent_ticks++;
    assert_says(ranks, 0, "no answer from rank 20 on node2;");
    /* In a folder that is not shared, the others look silent to a rank that is at work. */
    assert_false(verdict_is_stuck(ranks, RANKS, 9));
}

static void a_lost_host_is_named_by_the_lowest_rank_left(void **state)
{
    (void)state;
    rank_news ranks[RANKS];
    all_wait(ranks, WAIT_GPU);
    for (int i = 0; i < 8; i++)
        ranks[i].silent_ticks = STUCK_TICKS;
    assert_int_equal(verdict_speaker(ranks, RANKS), 8);
    assert_says(ranks, 8,
                "step 7: gave up waiting for the GPU (run.timeout is 10m00s): no answer from rank "
                "0 on node0, rank 1 on node0, rank 2 on node0, rank 3 on node0 and 4 more;");
}

static void ranks_that_wait_for_others_are_blamed_last(void **state)
{
    (void)state;
    rank_news ranks[RANKS];
    all_wait(ranks, WAIT_GPU);
    assert_says(ranks, 0, "every rank is waiting for its GPU or NCCL");
    all_wait(ranks, WAIT_RANKS);
    assert_says(ranks, 0, "every rank is waiting in MPI; check the network");
    ranks[63].note.wait = WAIT_GPU;
    assert_says(ranks, 0, "the GPU of rank 63 on node7;");
    ranks[30].note.wait = WAIT_NONE;
    assert_says(ranks, 0, "no activity in rank 30 on node3;");
    ranks[1].note.wait = ranks[40].note.wait = WAIT_INPUT;
    assert_says(ranks, 0, "the loader of rank 1 on node0 and rank 40 on node5;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_busy_rank_keeps_the_job_alive_unless_another_is_silent),
        cmocka_unit_test(a_lost_host_is_named_by_the_lowest_rank_left),
        cmocka_unit_test(ranks_that_wait_for_others_are_blamed_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
