#!/usr/bin/env bash
# Makes two hosts, ash and elm, each with its own name and network, joined by a link called wire.
# Then it runs its arguments. /run/agent takes ssh's place: a host, then words for its shell.
#
# It must be the first process of `unshare --pid --fork --kill-child --mount-proc --net`. So nothing
# outside can be reached or changed, and all that runs on the hosts ends when the command does.
set -euo pipefail

if (($$ != 1)); then
    echo "two-hosts.sh: start it in namespaces of its own, as its first lines say" >&2
    exit 2
fi

mount -t tmpfs none /run
printf '127.0.0.1 localhost\n10.0.0.1 ash\n10.0.0.2 elm\n' >/run/hosts
mount --bind /run/hosts /etc/hosts
cat >/run/agent <<'END'
#!/bin/sh
host=$1
shift
exec nsenter --net="/run/$host/net" --uts="/run/$host/uts" sh -c "$*"
END
chmod +x /run/agent

for host in ash elm; do
    mkdir /run/$host
    touch /run/$host/net /run/$host/uts
    unshare --net=/run/$host/net --uts=/run/$host/uts hostname $host
done
/run/agent ash ip link add name wire type veth peer name wire netns /run/elm/net
number=0
for host in ash elm; do
    /run/agent $host ip address add 10.0.0.$((++number))/24 dev wire
    /run/agent $host ip link set lo up
    /run/agent $host ip link set wire up
done
exec "$@"
