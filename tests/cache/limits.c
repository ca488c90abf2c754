/* A job's limits, read from made-up /proc and /sys trees. */
#include "comm/machine/cgroup.h"
#include "engine/run/caches.h"
#include "tests/support/testing.h"

#define GIB ((size_t)1 << 30)
#define V2_JOB "sys/fs/cgroup/system.slice/slurmstepd.scope/job_7"
#define V1_JOB "sys/fs/cgroup/memory/slurm/uid_1000/job_7"

static void write_node(const char *groups, const char *mounts)
{
    write_text("proc/meminfo", "MemTotal:       268435456 kB\nMemFree:         1048576 kB\n"
                               "MemAvailable:   209715200 kB\n");
    write_text("proc/self/cgroup", groups);
    write_text("proc/self/mountinfo", mounts);
}

static void write_slurm_v2(void)
{
    write_node("0::/system.slice/slurmstepd.scope/job_7/step_0/user/task_2\n",
               "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
               "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
    write_text(V2_JOB "/step_0/user/task_2/memory.max", "max\n");
    write_text(V2_JOB "/step_0/user/task_2/memory.current", "1048576\n");
    write_text(V2_JOB "/memory.max", "34359738368\n");
    write_text(V2_JOB "/memory.high", "max\n");
    /* 22 GiB in use: 1 anonymous, 1 shared, and 20 of files. */
    write_text(V2_JOB "/memory.current", "23622320128\n");
    write_text(V2_JOB "/memory.stat", "anon 1073741824\nfile 22548578304\nshmem 1073741824\n"
                                      "inactive_file 16106127360\nactive_file 5368709120\n");
}

static void assert_memory(size_t free_bytes, size_t limit_bytes, bool confined)
{
    node_memory memory = memory_measure(".");
    assert_int_equal(memory.free_bytes, free_bytes);
    assert_int_equal(memory.limit_bytes, limit_bytes);
    assert_int_equal(memory.confined, confined);
}

static void a_32_gib_job_on_a_256_gib_node_budgets_from_its_limit(void **state)
{
    (void)state;
    write_slurm_v2();
    assert_memory(30 * GIB, 32 * GIB, true);
    node_memory memory = memory_measure(".");
    assert_int_equal(memory_share(memory, 4), 30 * GIB / 4);
    /* One budget for the node: most of what its four ranks leave, not a quarter of that. */
    assert_in_range(caches_budget(memory, 4, 2 * GIB), 19 * GIB, 21 * GIB);
    assert_int_equal(caches_budget(memory, 4, 8 * GIB), 0);
}

static void the_group_with_the_least_left_decides(void **state)
{
    (void)state;
    write_slurm_v2();
    write_text("sys/fs/cgroup/system.slice/memory.max", "68719476736\n");
    write_text("sys/fs/cgroup/system.slice/memory.current", "64424509440\n");
    assert_memory(4 * GIB, 64 * GIB, true);
    write_text(V2_JOB "/memory.high", "3221225472\n");
    assert_memory(GIB, 3 * GIB, true);
    write_text(V2_JOB "/memory.high", "1073741824\n");
    assert_memory(0, GIB, true);
}

static void version_1_is_read_beside_an_empty_version_2(void **state)
{
    (void)state;
    write_node("9:cpuset:/other\n8:cpu,cpuacct:/slurm/job_7/step_0\n"
               "4:memory:/slurm/uid_1000/job_7/step_0\n0::/\n",
               "31 25 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
               "32 25 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
               "33 25 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
               "34 25 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
    write_text(V1_JOB "/step_0/memory.limit_in_bytes", "9223372036854771712\n");
    assert_memory(200 * GIB, 256 * GIB, false);
    write_text(V1_JOB "/memory.limit_in_bytes", "34359738368\n");
    write_text(V1_JOB "/memory.usage_in_bytes", "10737418240\n");
    write_text(V1_JOB "/memory.stat", "inactive_file 0\ntotal_cache 9663676416\n"
                                      "total_inactive_file 6442450944\n"
                                      "total_active_file 1073741824\n");
    assert_memory(29 * GIB, 32 * GIB, true);

    write_text("sys/fs/cgroup/cpu,cpuacct/slurm/job_7/step_0/cpu.cfs_quota_us", "-1\n");
    write_text("sys/fs/cgroup/cpu,cpuacct/slurm/job_7/step_0/cpu.cfs_period_us", "100000\n");
    require(isinf(cgroup_cpu_quota(".")));
    write_text("sys/fs/cgroup/cpu,cpuacct/slurm/job_7/cpu.cfs_quota_us", "250000\n");
    write_text("sys/fs/cgroup/cpu,cpuacct/slurm/job_7/cpu.cfs_period_us", "100000\n");
    require(cgroup_cpu_quota(".") == 2.5);
}

static void a_container_sees_its_group_at_the_mount_point(void **state)
{
    (void)state;
    write_node("4:memory:/docker/abc\n",
               "34 25 0:30 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
    write_text("sys/fs/cgroup/memory/memory.limit_in_bytes", "4294967296\n");
    assert_memory(4 * GIB, 4 * GIB, true);
    write_text("sys/fs/cgroup/memory/memory.stat", "hierarchical_memory_limit 2147483648\n");
    assert_memory(2 * GIB, 2 * GIB, true);

    write_node("0::/\n", "30 22 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
    write_text("sys/fs/cgroup/memory.max", "1073741824\n");
    write_text("sys/fs/cgroup/cpu.max", "150000 100000\n");
    assert_memory(GIB, GIB, true);
    require(cgroup_cpu_quota(".") == 1.5);
}

static void a_parents_cpu_quota_applies(void **state)
{
    (void)state;
    write_slurm_v2();
    write_text(V2_JOB "/step_0/user/task_2/cpu.max", "max 100000\n");
    require(isinf(cgroup_cpu_quota(".")));
    write_text(V2_JOB "/step_0/cpu.max", "800000 100000\n");
    write_text(V2_JOB "/cpu.max", "200000 50000\n");
    require(cgroup_cpu_quota(".") == 4);
}

static void without_groups_the_machine_decides(void **state)
{
    (void)state;
    require(memory_measure(".").free_bytes > 0);
    write_node("nonsense\n0::/a\n", "nonsense\n1 - \n1 2 3 / - cgroup2\n");
    assert_memory(200 * GIB, 256 * GIB, false);
    require(isinf(cgroup_cpu_quota(".")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_32_gib_job_on_a_256_gib_node_budgets_from_its_limit),
        scratch_test(the_group_with_the_least_left_decides),
        scratch_test(version_1_is_read_beside_an_empty_version_2),
        scratch_test(a_container_sees_its_group_at_the_mount_point),
        scratch_test(a_parents_cpu_quota_applies),
        scratch_test(without_groups_the_machine_decides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
