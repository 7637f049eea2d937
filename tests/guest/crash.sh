#!/bin/bash
# Runs in the guest: leaves traces behind a crash, and saves the kernel's own text of them as BUFFER.txt.
#
#   crash.sh panic     tries the recorder, fills several buffers, and panics
#   crash.sh restart   fills the persistent buffers "saved", "left" and "full", panics, and goes on after the restart
[[ -e /boot/busybox && -d /status ]] || { echo "run this with scripts/guest" >&2 && exit 2; }
cd_tracing() { cd "/sys/kernel/tracing${1:+/instances/$1}" || exit; }
out=$PWD
cp kestrace /tmp
PATH=/tmp:$PATH

files() {
  printf 'ab\0cd\n' >/tmp/a
  /boot/busybox cp /tmp/a "$out/scratch"
  /boot/busybox rm /tmp/a "$out/scratch"
}

# v9fs_* are a module's. Arguments came with Linux 6.15.
trace_functions() {
  echo 'vfs_* v9fs_*' >set_ftrace_filter
  echo function >current_tracer
  [[ ! -e options/func-args ]] || echo 1 >options/func-args
}

keep_text() {
  echo 0 >tracing_on
  cat "${2:-trace}" >"$out/$1.txt"
}

markers() {
  taskset -pc 0 $$ >/dev/null
  for ((n = 1; n <= $1; n++)); do echo "number $n${2:-}"; done >trace_marker
}

panic() {
  sync
  echo "last words" >trace_marker
  echo c >/proc/sysrq-trigger
}

enable_events() {
  printf '%s:*\n' sched irq timer syscalls task signal lock kmem workqueue writeback lab >set_event
}

extract() {
  kestrace extract -B "$1" -o "/tmp/$1.dat" 2>"$out/$1.err"
  cp "/tmp/$1.dat" "$out"
}

try_the_recorder() {
  local arguments=()
  mkdir instances/extracted
  cd_tracing extracted
  echo 0 >tracing_on
  enable_events
  trace_functions
  echo 1 >tracing_on
  files
  sync
  keep_text extracted
  extract extracted
  cd_tracing
  rmdir instances/extracted
  [[ ! -e options/funcgraph-args ]] || arguments=(--set options/funcgraph-args=1)
  kestrace record -q -o /tmp/graph.dat -F -p function_graph -l vfs_write "${arguments[@]}" /boot/busybox echo hi >/dev/null
  cp /tmp/graph.dat "$out"
}

fill_and_panic() {
  cd_tracing
  echo 4096 >saved_cmdlines_size
  echo 'p:lab/open do_sys_openat2 dfd=%di:s32 path=+0(%si):ustring' >>dynamic_events
  echo 'e:lab/exec sched.sched_process_exec file=$''filename:string' >>dynamic_events
  try_the_recorder
  mkdir instances/{events,functions,last}

  echo 12 >buffer_size_kb
  echo 'sched:*' >set_event
  files
  echo 1 >snapshot
  for cpu in 0 1; do taskset -c $cpu /boot/busybox usleep 1000; done
  markers 600
  keep_text main
  keep_text snapshot snapshot

  cd_tracing events
  echo 0 >tracing_on
  [[ ! -e buffer_subbuf_size_kb ]] || echo 16 >buffer_subbuf_size_kb
  enable_events
  echo 1 >tracing_on
  files
  keep_text events

  cd_tracing functions
  trace_functions
  files
  keep_text functions

  cd_tracing last
  markers 100
  panic
}

# It waits, so that its events are later than the next boot's clock.
before_the_restart() {
  touch "$out/restarted"
  sleep 10
  for buffer in left saved; do
    cd_tracing $buffer
    echo 'sched:*' >set_event
    trace_functions
    echo 1 >tracing_on
    files
    keep_text $buffer
  done
  cd_tracing full
  echo 1 >events/sched/sched_process_exit/enable
  echo 1 >tracing_on
  printf -v filler %900s ''
  markers 1500 "$filler"
  panic
}

after_the_restart() {
  for buffer in saved left full; do
    cd_tracing $buffer
    keep_text $buffer-after
  done
  cat last_boot_info >"$out/last_boot_info"
  cd "$out" || exit
  dmesg | grep 'mapped boot instance left' >place
  extract saved
  extract full
  kestrace extract -q --formats-only -o /tmp/formats.dat && cp /tmp/formats.dat .
}

if [[ $1 == panic ]]; then
  fill_and_panic
elif [[ -e restarted ]]; then
  after_the_restart
else
  before_the_restart
fi
