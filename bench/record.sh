#!/bin/bash
# Runs in the guest, for bench_record.py: recorders take turns at one load, with the same events and buffer size.
# For `peers`, a line of `results` has a name, CPU seconds (user, system) from set-up to tear-down, and a count of events.
[[ -e /boot/busybox && -d /status ]] || exit 2
T=/sys/kernel/tracing runs=$2 results=$PWD/results
events=(sched:sched_switch sched:sched_waking raw_syscalls:sys_enter raw_syscalls:sys_exit)
# The first is large enough for the copy of trace_pipe to get through nearly all; the second invites losses.
roomy=12288 tight=64
TIMEFORMAT='%U %S'
cp kestrace /tmp
cd /tmp || exit
mkfifo gate to fro

# SCALE
load() {
  hackbench -g 1 -f 4 -l $((100 * $1)) >/dev/null &
  dd if=/dev/zero of=/dev/null bs=1 count=$((10000 * $1)) status=none
  wait $!
}

total() { awk '{ total += $1 } END { print total + 0 }'; }
overwritten() { sed -n 's/^overrun: //p' "$@" | total; }

# PROGRAM KB SCALE. The load is no child of the recorder, so that only the recorder's own time counts.
measure() {
  { time "$1" record -b "$2" "${events[@]/#/-e}" -o trace.dat cat gate >log 2>&1; } 2>spent &
  local recorder=$!
  load "$3" 9>gate
  wait $recorder
}

# The copy ends once tracing is off and the buffer is empty.
copy_text() {
  echo $roomy >$T/buffer_size_kb
  : >$T/trace
  echo "${events[*]}" >$T/set_event
  echo 1 >$T/tracing_on
  cat $T/trace_pipe >text &
  cat gate
  echo 0 >$T/tracing_on
  wait $!
  : >$T/set_event
}

# SUFFIX KB SCALE
compare() {
  measure ./kestrace "$2" "$3"
  echo "kestrace$1 $(<spent) $(sed -n 's/.* events, \([0-9]*\) lost/\1/p' log | total)"
  echo "recorded$1 0 0 $(sed -n 's/.*: \([0-9]*\) events, .*/\1/p' log | total)"
  measure trace-cmd "$2" "$3"
  echo "trace-cmd$1 $(<spent) $(trace-cmd report --stat trace.dat | overwritten -)"
}

peers() {
  compare -tight $tight 1
  compare '' $roomy 12
  { time copy_text; } 2>spent &
  local copier=$!
  load 12 9>gate
  wait $copier
  echo "trace_pipe $(<spent) $(overwritten $T/per_cpu/*/stats)"
}

# COUNT: two shells hand a line to and fro on one CPU.
switch_tasks() {
  # shellcheck disable=SC2016,SC2094
  taskset -c 0 sh -c 'cat <to >fro & exec 3>to 4<fro; n=0
    while [ $((n += 1)) -le "$0" ]; do echo >&3; read -r _ <&4; done' "$1"
}

# The seconds that each of three jobs takes.
time_jobs() {
  local TIMEFORMAT=%R
  time switch_tasks 3000
  time dd if=/dev/zero of=/dev/null bs=1 count=100000 status=none
  time awk 'BEGIN { for (n = 0; n < 5e6; n++) sum += n }'
}

# A line has the preset, those times, and the recording's events, losses, size and lost user stacks.
presets() {
  echo "none $(time_jobs 2>&1 | xargs)"
  for preset in --preset={sched,latency,stall} --user-stacks; do
    ./kestrace record "$preset" -o trace.dat cat gate 2>log &
    time_jobs 2>spent 9>gate
    wait $!
    echo "$preset $(xargs <spent) $(sed -n 's/.*: \([0-9]*\) events, .*/\1/p' log | total)" \
      "$(sed -n 's/.* events, \([0-9]*\) lost/\1/p' log | total) $(stat -c %s trace.dat)" \
      "$(sed -n 's/.*: \([0-9]*\) user stacks .*/\1/p' log | total)"
  done
}

load 1
./kestrace --version
trace-cmd --help >/dev/null
for ((run = 0; run < runs; run++)); do "$1"; done >>"$results"
