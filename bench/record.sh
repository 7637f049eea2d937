#!/bin/bash
# Runs in the guest, for bench_record.py: three recorders take turns at one load, with the same events and
# buffer size. A line of `results` has a recorder, its CPU seconds (user, system), and the events it lost.
[[ -e /boot/busybox && -d /status ]] || exit 2
T=/sys/kernel/tracing runs=$1 results=$PWD/results
events=(sched:sched_switch sched:sched_waking raw_syscalls:sys_enter raw_syscalls:sys_exit)
options=(-b 4096 "${events[@]/#/-e}" -o /tmp/trace.dat)
TIMEFORMAT='%U %S'
cp kestrace /tmp
cd /tmp || exit
mkfifo gate

load() {
  hackbench -g 1 -f 4 -l 1500 >/dev/null &
  dd if=/dev/zero of=/dev/null bs=1 count=40000 status=none
  wait $!
}

# The load is no child of the recorder, so that only the recorder's own time counts, start and end included.
measure() {
  { time "$@" cat gate >log 2>&1; } 2>spent &
  local recorder=$!
  load 9>gate
  wait $recorder
}

total() { awk '{ total += $1 } END { print total + 0 }'; }

copy_text() {
  echo 4096 >$T/buffer_size_kb
  : >$T/trace
  echo 1 >$T/tracing_on
  echo "${events[*]}" >$T/set_event
  # The copy ends once tracing is off and the buffer is empty.
  { time cat $T/trace_pipe >text; } 2>spent &
  local copier=$!
  load
  echo 0 >$T/tracing_on
  wait $copier
  : >$T/set_event
}

load
for ((run = 0; run < runs; run++)); do
  measure ./kestrace record "${options[@]}"
  echo "kestrace $(<spent) $(sed -n 's/.* events, \([0-9]*\) lost/\1/p' log | total)" >>"$results"
  echo "events 0 0 $(sed -n 's/.*: \([0-9]*\) events, .*/\1/p' log | total)" >>"$results"
  measure trace-cmd record "${options[@]}"
  echo "trace-cmd $(<spent) $(sed -n 's/^overrun: //p' $T/per_cpu/*/stats | total)" >>"$results"
  copy_text
  echo "trace_pipe $(<spent) $(sed -n 's/^overrun: //p' $T/per_cpu/*/stats | total)" >>"$results"
done
