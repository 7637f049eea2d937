#!/bin/bash
# Made this folder's recordings, as root in a guest:  scripts/guest record.sh KESTRACE-0.1.0
set -eu
events=(-e sched_switch -e sched_waking -e sched_wakeup)
work() {
  for n in $(seq "$1"); do
    echo "step $n" >/sys/kernel/tracing/trace_marker
    sleep 0.2
  done
}

"$1" record "${events[@]}" -o - -- sleep 0.3 >streamed.journal

"$1" record "${events[@]}" -o killed.dat &
work 10
kill -9 $!

"$1" log "${events[@]}" --segment-age 1s -o log &
work 18
kill -9 $!
wait
