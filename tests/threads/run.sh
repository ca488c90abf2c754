#!/usr/bin/env bash
# usage: run.sh CANARY COMMAND...
# Runs a test under ThreadSanitizer, once the canary has shown that it finds races here.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../scripts/lib/common.sh"

[[ -x $1 ]] || die "$1 is not built"
if said=$(TSAN_OPTIONS=symbolize=0 without_randomization "$1" 2>&1); then
    die "$1 has a race, and none was reported"
elif [[ $said != *"data race"* ]]; then
    say "skipped, because ThreadSanitizer cannot run here: ${said:-it crashed}"
    exit 77
fi
TSAN_OPTIONS=halt_on_error=1 without_randomization "${@:2}"
