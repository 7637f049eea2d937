#!/bin/bash
# Provokes a stall and records it in trace.dat. From the checkout's top folder:
#
#   scripts/guest examples/stall.sh    in QEMU
#   sudo examples/stall.sh             on this machine, which needs two CPUs
set -euo pipefail
PATH=$PWD/build:$PATH
command -v cyclictest >/dev/null || {
  echo 'cyclictest is missing; install rt-tests' >&2
  exit 1
}

# A shell under another name, so that it stands out in the trace.
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
ln -s "$BASH" "$folder/hog"

# cyclictest wakes on CPU 1 every 2 ms, at real-time priority 50. Meanwhile hog spins there once, at priority 70.
load() {
  cyclictest --quiet --affinity 1 --priority 50 --interval 2000 --loops 1000 &
  sleep 1.5
  taskset --cpu-list 1 chrt --fifo 70 "$1" -c 'for ((i = 0; i < 3000; i++)); do :; done'
  wait
}

export -f load
kestrace record --preset latency -- bash -c "load $folder/hog"
