#!/usr/bin/env bash
# Trains under SLURM, and requeues itself until the run is finished.
#
#   sbatch [OPTION...] train.sbatch CONFIG [section.key=value ...]
#
# sbatch's options override the lines below. Change --ntasks-per-node and --gpus-per-node together,
# and do not use -n. Without GPUs, give --gpus-per-node=0.
#
#   TRAINER               the program (trainer, on PATH)
#   TRAINER_LAUNCHER      srun (the default) or mpirun
#   TRAINER_MAX_REQUEUES  restarts after which the job no longer requeues itself (50)
#
#SBATCH --job-name=trainer
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --output=%x-%j.log
#SBATCH --open-mode=append
set -u

warned=0 terminated=0
trap 'warned=1' USR1
trap 'warned=1 terminated=1' TERM

readonly STOPPED=75 BAD_INPUT=2 RESEND_SECONDS=10 EARLY_SECONDS=90 DOUBTFUL_RESTARTS=2
readonly KILLED=137 LAUNCH_SECONDS=60
readonly launcher=${TRAINER_LAUNCHER:-srun} most=${TRAINER_MAX_REQUEUES:-50}
readonly restarts=${SLURM_RESTART_COUNT:-0}

say() {
    printf 'train.sbatch: %s\n' "$*" >&2
}

refuse() {
    say "$@"
    exit "$BAD_INPUT"
}

# Sets `command`.
build_command() {
    local program
    program=$(type -P -- "${TRAINER:-trainer}") ||
        refuse "cannot find ${TRAINER:-trainer}; put trainer on PATH, or set TRAINER to its path"
    case $launcher in
    srun)
        # With --kill-on-bad-exit, the first task to exit 75 would have the rest killed, and srun
        # would report that. --wait ends those that a dead task leaves behind. Since SLURM 22.05,
        # srun does not inherit --cpus-per-task.
        command=(srun "--mpi=${SLURM_MPI_TYPE:-pmix}" --kill-on-bad-exit=0 --wait=60
            "--cpus-per-task=${SLURM_CPUS_PER_TASK:-1}")
        ;;
    mpirun)
        # After SLURM's SIGTERM, mpirun and its daemons give the ranks twice this many seconds.
        export OMPI_MCA_odls_base_sigkill_timeout=${OMPI_MCA_odls_base_sigkill_timeout:-10}
        command=(mpirun --bind-to none ${SLURM_NTASKS:+-np "$SLURM_NTASKS"})
        ;;
    *) refuse "TRAINER_LAUNCHER is '$launcher'; use srun or mpirun" ;;
    esac
    command+=("$program" "$@")
}

# `scancel --signal` and pre-emption's grace time signal only a job's steps, and on one node mpirun
# makes none. This step is there to die of such a signal.
start_listener() {
    srun --quiet --overlap --mpi=none --ntasks=1 sleep infinity &>/dev/null &
    listener=$!
}

listener_was_signalled() {
    [[ -n $listener ]] && ! kill -0 "$listener" 2>/dev/null || return 1
    wait "$listener"
    local ended=$?
    listener=
    ((ended > 128))
}

# Sets `status`. Both launchers pass SIGUSR1 on, whereas SIGTERM makes them kill. A warning is
# repeated, because a launcher that is still starting its ranks may drop it.
run_command() {
    local pid due=0 listener=
    [[ $launcher == mpirun && ${SLURM_JOB_NUM_NODES:-1} == 1 ]] && start_listener
    "${command[@]}" &
    pid=$!
    while kill -0 "$pid" 2>/dev/null; do
        listener_was_signalled && warned=1
        if ((warned && SECONDS >= due)); then
            kill -USR1 "$pid" 2>/dev/null
            due=$((SECONDS + RESEND_SECONDS))
        fi
        # In the foreground: a trap that interrupts `wait` can lose the launcher's status.
        sleep 0.5
    done 2>/dev/null
    trap '' USR1
    wait "$pid"
    status=$?
    [[ -z $listener ]] || kill "$listener" 2>/dev/null
}

is_preempted() {
    [[ $(squeue --noheader --Format=PreemptTime --jobs="$job") == *[0-9]* ]]
}

# A rank that is signalled before it has a handler dies of the signal. Pre-emption's grace time does
# not warn this script, and mpirun takes it for a lost daemon, with a status of its own above 128.
was_stopped() {
    ((status == STOPPED || status == 128 + $(kill -l USR1))) ||
        ((terminated && status == 128 + $(kill -l TERM))) ||
        { ((status > 128)) && is_preempted; }
}

# A warning can make a launcher kill the ranks, but a rank may also have crashed as it saved. And
# after SIGTERM, mpirun exits 1 as a failed run does.
may_have_stopped() {
    ((warned && status > 128)) && return
    [[ $launcher == mpirun && $status == 1 ]] && { ((terminated)) || is_preempted; }
}

# SLURM ends a job that is cancelled, out of time, or that it requeues itself. Requeueing then would
# undo a scancel.
slurm_is_ending_job() {
    local state
    if state=$(squeue --noheader --states=all --format=%T --jobs="$job"); then
        [[ $state != RUNNING ]]
    else
        ((terminated))
    fi
}

[[ -n ${SLURM_JOB_ID:-} && $# -gt 0 ]] ||
    refuse "usage: sbatch [OPTION...] train.sbatch CONFIG [section.key=value ...]"
[[ $most =~ ^(0|[1-9][0-9]{0,8})$ ]] ||
    refuse "TRAINER_MAX_REQUEUES is '$most'; use a whole number, such as 50"
# One task of an array has the array's own id, which would requeue them all.
job=$SLURM_JOB_ID
[[ -z ${SLURM_ARRAY_JOB_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID

build_command "$@"
say "job $job, start $((restarts + 1)), on ${SLURM_JOB_NODELIST:-}, $(date '+%F %T')"
run_command
# SLURM may fail to launch the first step of a requeued job. srun then reports that its tasks were
# killed or, if they do not die in time, success. A second launch does nothing to a finished run.
if [[ $launcher == srun ]] &&
    ((restarts > 0 && !warned && (status == KILLED || status == 0) && SECONDS < LAUNCH_SECONDS)); then
    say "srun ended quickly with status $status; launching once more, in case it never started"
    trap 'warned=1' USR1
    run_command
fi

((status != 0)) || exit 0
if was_stopped; then
    ending="stopped with status $status"
elif may_have_stopped && ((restarts < DOUBTFUL_RESTARTS)); then
    ending="ended with status $status after a signal, which may be a failure"
else
    say "failed with status $status, so the job is not requeued"
    exit "$status"
fi

if slurm_is_ending_job; then
    say "$ending; SLURM is ending the job"
elif ((restarts >= most)); then
    say "$ending after $restarts restarts, and TRAINER_MAX_REQUEUES is $most; submit it again to go on"
else
    ((!warned || SECONDS > EARLY_SECONDS)) ||
        say "warned within $SECONDS seconds; unless that was meant, make --time longer than --signal's lead"
    say "$ending; requeueing"
    scontrol requeue "$job" || say "could not requeue; submit it again to go on"
fi
exit "$STOPPED"
