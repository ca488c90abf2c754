# shellcheck shell=bash
# Sourced by the scripts: where the project is, how to build it and how to launch ranks.

ROOT=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)
readonly ROOT

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# Ends the script with the status for bad usage or set-up.
die() {
    say "$@"
    exit 2
}

# nproc alone would obey OpenMP's variables.
cpu_count() {
    env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc
}

# configure_preset PRESET [CMAKE_OPTION...]
configure_preset() {
    (cd "$ROOT" && cmake --log-level=WARNING --preset "$@" >/dev/null)
}

# build_preset PRESET [CMAKE_OPTION...]
build_preset() {
    say "building the $1 preset"
    configure_preset "$@"
    (cd "$ROOT" && cmake --build --preset "$1" --parallel "$(cpu_count)")
}

# The release preset without its tests. The folder keeps its options, so they can be built later.
build_product() {
    say "building the release preset"
    configure_preset release
    (cd "$ROOT" && cmake --build --preset release --parallel "$(cpu_count)" --target product)
}

# Lets mpirun work as root and start more ranks than there are cores, as it must on one core, with
# or without two hardware threads. Ranks stay unbound, so that their data threads can use any core.
# Open MPI 4 reads the OMPI_MCA names and Open MPI 5 the PRTE_MCA ones. The caller's settings win.
mpi_setup() {
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    export OMPI_MCA_rmaps_base_oversubscribe=${OMPI_MCA_rmaps_base_oversubscribe:-1}
    export OMPI_MCA_hwloc_base_binding_policy=${OMPI_MCA_hwloc_base_binding_policy:-none}
    export PRTE_MCA_rmaps_default_mapping_policy=${PRTE_MCA_rmaps_default_mapping_policy:-:oversubscribe}
    export PRTE_MCA_hwloc_default_binding_policy=${PRTE_MCA_hwloc_default_binding_policy:-none}
}

# without_randomization COMMAND...
# Older sanitizers crash at start-up where the kernel spreads addresses over more than 28 bits.
# A container may forbid turning that off.
without_randomization() {
    if setarch -R true 2>/dev/null; then
        setarch -R "$@"
    else
        "$@"
    fi
}
