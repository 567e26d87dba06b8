#!/bin/sh
# Runs a command with no network but loopback, an empty home and none of the caller's keys.
set -eu
live=$(cd "$(dirname "$0")/../../.live" && pwd)
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
unshare --net --map-root-user sh -c 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"' - \
    env -i HOME="$home" LANG=C.UTF-8 PATH="$live/node/bin:$PATH" "$@"
