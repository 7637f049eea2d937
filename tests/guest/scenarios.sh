#!/bin/bash
# Runs in the guest, as `scripts/guest scenarios.sh NAME...`, in a folder that holds kestrace. Each scenario
# leaves its files in results/NAME, for tests/record to judge. Nothing here depends on how fast the guest is.
# shellcheck disable=SC2016,SC2317
[[ -e /boot/busybox && -d /status ]] || {
  echo "this changes the kernel's tracing, so it runs only in scripts/guest" >&2
  exit 2
}
T=/sys/kernel/tracing shared=$PWD
cp kestrace /tmp/kestrace
PATH=/tmp:$PATH

# NAME COMMAND...: keeps its output and status.
run() {
  "${@:2}" >"$1.out" 2>"$1.err"
  echo $? >"$1.status"
}

await() {
  for ((tries = 0; tries < 1200; tries++)); do
    "$@" 2>/dev/null && return
    read -rt 0.1 <>/tmp/never
  done
  echo "gave up waiting for: $*" | tee -a gave-up
}

has() { [[ $(<"$2") == *"$1"* ]]; }
counts() { (($(kestrace report --count --no-cache "${@:2}") >= $1)); }

# NAME COMMAND...: the same in the background, once it says that it is ready. Sets pid and instance.
start() {
  "${@:2}" >"$1.out" 2>"$1.err" &
  pid=$!
  instance=$T/instances/kestrace-$pid
  await has "$T/" "$1.err"
}

stop() {
  kill "-${2:-INT}" "$pid"
  wait "$pid" 2>/dev/null
  echo $? >"$1.status"
}

# CPU FIRST LAST [FOLDER]: numbered markers, of a size that fills a page to the last byte.
mark() {
  seq -f "cpu$1 %010.0f" "$2" "$3" | taskset -c "$1" dd bs=16 iflag=fullblock status=none of="${4:-$T}/trace_marker"
}

mark_all() {
  mark 0 "$@" &
  mark 1 "$@"
  wait $!
}
export -f mark mark_all
export T

settings() {
  local file lines
  echo $T/instances/* /run/kestrace/*
  for file in $T/{current_tracer,tracing_on,set_event,set_event_pid,set_ftrace_pid,trace_clock,tracing_cpumask} \
    $T/{set_ftrace_filter,set_ftrace_notrace,set_graph_function,dynamic_events,buffer_percent,buffer_size_kb} \
    $T/{tracing_thresh,saved_cmdlines_size,trace_options,osnoise/timerlat_period_us,events/sched/sched_switch/filter} \
    $T/{set_graph_notrace,max_graph_depth,buffer_subbuf_size_kb,events/sched/sched_switch/trigger} \
    $T/options/{func_stack_trace,sleep-time,funcgraph-irqs}; do
    [[ -e $file ]] && mapfile -t lines <"$file" && echo "${file#"$T"}: ${lines[*]}"
  done
}

scenario_markers() {
  run record kestrace record -e sched_switch -- bash -c 'mark_all 1 10000; echo from the command'
}

scenario_tiny() {
  run record kestrace record -b 8 -- bash -c 'mark_all 1 3000; kill -STOP $PPID; mark_all 3001 6000; kill -CONT $PPID
    mark_all 6001 9000'
}

scenario_overflow() {
  run record kestrace record -b 1024 -M 1 -- bash -c 'kill -STOP $PPID; mark 0 1 40000; kill -CONT $PPID; mark 0 40001 41000'
}

scenario_options() {
  echo before >/tmp/wanted
  run filters kestrace record -o filters.dat -C mono -e sched -v -e 'sched_stat_*' -e sched_switch -f 'next_pid == 0' \
    -B extra -e sched_process_exec --probe 'p:open do_sys_openat2 path=+0($arg2):ustring' \
    --probe 'r:done do_sys_openat2 fd=$retval:s32' -f 'fd < 0' --probe /usr/lib/x86_64-linux-gnu/libc.so.6:getppid \
    -- bash -c 'read -r </tmp/wanted; read -r </tmp/missing; exit 3'
  run only kestrace record -o only.dat -F -e raw_syscalls:sys_enter -- bash -c 'echo $$; /bin/true; :'
  run children kestrace record -o children.dat -F -c -e sched_process_exec -- bash -c '/bin/true; :'
  run timed kestrace record -o timed.dat --preset sched --duration 500ms
}

scenario_graph() {
  run record kestrace record -p function_graph -l 'vfs_*' -F -- cat /proc/uptime
}

scenario_refusals() {
  run event kestrace record -e sched_swich -- true
  run filter kestrace record -e sched_switch -f 'nothing == 1' -- true
  run probe kestrace record --probe no_such_function -- true
  run program kestrace record -- no-such-program
  run permission setpriv --reuid 1000 kestrace list
  mkdir /tmp/small
  mount -t tmpfs -o size=64k tmp /tmp/small
  run full kestrace record -o /tmp/small/full.dat -- bash -c 'mark 0 1 30000'
  cp /tmp/small/* .
}

scenario_other_user() {
  echo sched_process_exec >$T/set_event
  echo 'prev_pid == 1' >$T/events/sched/sched_switch/filter
  run beside kestrace record -o beside.dat -e sched_switch -- /bin/true
  run refused kestrace record -B top -e sched_switch -- true
  run extract kestrace extract -o theirs.dat
  settings >theirs-before
  run forced kestrace record -o forced.dat --force -B top -e sched_switch -b 64 -C mono -M 3 -P 1,2 -- /bin/true
  settings >theirs-after
  : >$T/set_event
  echo 0 >$T/events/sched/sched_switch/filter
}

scenario_killed() {
  start first kestrace record -o first.dat -B top -C mono --probe do_sys_openat2 -B second -e sched_switch
  await counts 1 first.dat.journal
  stop first KILL
  settings >left
  start second kestrace record -o second.dat
  mark 0 1 10 "$instance"
  stop second TERM
}

scenario_extract() {
  local own=$T/instances/own
  mkdir $own
  mark_all 1 100 $own
  echo 1 >$own/snapshot
  mark_all 101 150 $own
  run snapshot kestrace extract -B own -s -o snapshot.dat
  run buffer kestrace extract -B own -o buffer.dat
  rmdir $own
}

scenario_formats() {
  run extract kestrace extract --formats-only -o formats.dat
  run list kestrace list --json sched_switch
  cp $T/available_events .
}

scenario_pipe() {
  kestrace record -o - -- bash -c 'echo chatter; mark_all 1 3000' 2>record.err | cat >piped
  run stream kestrace stream --style json -F 'print: buf ~ "*7?"' -- bash -c 'for i in 0 1 2 3; do
    mark_all $((500 * i + 1)) $((500 * i + 500)); done'
  run limit kestrace stream -e sched_switch --limit 5
}

scenario_log() {
  start first kestrace log -o log --segment-size 8K
  mark_all 1 5000 "$instance"
  await counts 10000 log
  run second-logger kestrace log -o log
  mark 1 5001 5001 "$instance"
  await counts 10001 log
  stop first KILL
  cp -r log killed
  run again kestrace log -o log -- bash -c 'mark_all 6001 7000'
  run budget kestrace log -o budget --budget 60K -- bash -c 'for i in {0..11}; do
    mark 0 $((1000 * i + 1)) $((1000 * i + 1000)); kill -USR1 $PPID; done'
}

scenario_flight() {
  start flight kestrace log -o flight --trigger 'print: buf ~ "boom*"' --before 0s --after 0s
  echo boom >"$instance/trace_marker"
  await has saved flight.err
  stop flight
  start signal kestrace log -o signal --before 1h --after 1h
  mark_all 1 100 "$instance"
  ls signal >before-signal
  kill -USR1 "$pid"
  await has saving signal.err
  mark_all 101 200 "$instance"
  stop signal
  cp /bin/bash /tmp/victim
  start latency kestrace log -o latency --trigger-latency 20ms --comm victim --before 1h --after 0s
  taskset -c 1 /tmp/victim -c 'while :; do :; done' &
  local victim=$!
  await has victim /proc/$victim/comm
  chrt -f 50 taskset -c 1 bash -c 'end=$((${EPOCHREALTIME/./} + 100000)); while ((${EPOCHREALTIME/./} < end)); do :; done'
  await has saved latency.err
  kill $victim
  stop latency
  start span kestrace log -o span --trigger-span 'never>1ms' --trigger-span 'frame* > 2s' --after 0s \
    --trigger-command 'cp "$KESTRACE_TRACE" handed.dat; printenv KESTRACE_CAUSE >cause'
  for text in "B|$$|other" "B|$$|frame 1" "E|$$" "B|$$|frame 2 \$(touch ran)" wait "E|$$" "E|$$"; do
    if [[ $text == wait ]]; then sleep 2; else echo "$text" >"$instance/trace_marker"; fi
  done
  await test -s cause
  stop span
}

# Its short tasks begin and end while the recorder is stopped, so /proc can tell it nothing of them.
# Each program is a copy of wall.c's. `early` runs before the recording, and its file is gone by then. `brief` ends
# before the recorder gets a turn, and `swapped` is then another program too. So is `boxed`, outside its container.
scenario_user_stacks() {
  for copy in wall early brief swapped; do cp "$shared/test-wall" $copy; done
  ./early for-ever &
  local early=$!
  await has early /proc/$early/comm
  rm early
  run record kestrace record --user-stacks -b 16000 -- ./wall
  run chosen kestrace record --user-stacks --sample-every 0 -F -c -o - -- sh -c './wall; true'
  kill $early
  wait
  run unseen kestrace record --user-stacks --sample-every 0 -b 30000 -o unseen.dat -- bash -c 'kill -STOP $PPID
    ./brief; ./swapped; rm swapped; cp /bin/bash swapped; kill -CONT $PPID'
  run small kestrace record --user-stacks -b 256 -o small.dat -- bash -c 'kill -STOP $PPID; ./wall; kill -CONT $PPID; sleep 0.6'
  mkdir box
  cp /bin/bash box/boxed
  run boxed kestrace record --user-stacks --sample-every 0 -o boxed.dat -- unshare -m bash -c 'mount -t tmpfs none box
    cp wall box/boxed; timeout 3 "$PWD/box/boxed" for-ever; true'
  rm -r wall brief swapped box
}

scenario_stall() {
  mkdir -p /tmp/groups
  mount -t cgroup2 none /tmp/groups
  mkdir '/tmp/groups/a b' /tmp/groups/old
  chrt -b 0 bash -c 'echo $$ >/tmp/groups/old/cgroup.procs; read -r <>/tmp/never' &
  echo $! >old
  await has old /proc/$!/cgroup
  run record kestrace record --preset stall -- bash -c 'kill -STOP $PPID
    chrt -r 10 /bin/true & echo $! >before-move; wait
    echo $$ >"/tmp/groups/a b/cgroup.procs"; echo $$ >moved
    chrt -i 0 sleep 0.01 & echo $! >after-move; wait
    hackbench -T -g 1 -f 2 -l 1 & echo $! >threaded; wait
    kill -CONT $PPID'
  kill "$(<old)"
  wait
  run filtered kestrace record -o filtered.dat --preset stall -e sched_switch -f 'prev_pid == 0' -- sleep 0.1
  rmdir /tmp/groups/*/
  umount /tmp/groups
}

scenario_scopes() {
  local own=$T/instances/own
  run record kestrace record -e sched_switch -M 2 -P 1 -c -B second -e sched_waking -f 'pid == 1' -M 3 --duration 10ms
  run whole kestrace record -o whole.dat -e sched_switch -e raw_syscalls -f 'id == 1' -M 3 --duration 10ms
  mkdir $own
  echo 1 >$own/tracing_cpumask
  echo 1 2 >$own/set_event_pid
  mark 0 1 1 $own
  run extract kestrace extract -B own -o extract.dat
  rmdir $own
}

# FIRST LAST: through descriptor 7, as a program that opened trace_marker long ago does.
mark_as_running() {
  seq -f 'cpu0 %010.0f' "$1" "$2" | taskset -c 0 dd bs=16 iflag=fullblock status=none >&7
}

scenario_running_markers() {
  exec 7>$T/trace_marker
  mark_as_running 1 5
  start record kestrace record -C mono -e raw_syscalls:sys_enter
  mark_as_running 6 3000
  printf '%0900d' 0 >&7
  ls -l "/proc/$pid/fd" >descriptors
  stop record
  : >$T/trace
  echo 0 >$T/tracing_on
  start log kestrace log -o log
  mark_as_running 1 100 2>/dev/null
  await counts 1 log
  stop log
  cp $T/tracing_on left-on
  echo 1 >$T/tracing_on
  start beside kestrace record -o beside.dat
  echo sched_process_exec >$T/set_event
  /bin/true
  [[ -e $T/options/copy_trace_marker ]] || await has 'begun to use' beside.err
  stop beside
  grep -c filename=/bin/true $T/trace >theirs
  : >$T/set_event
  : >$T/trace
  exec 7>&-
}

scenario_unread() {
  echo sched_process_exec >$T/set_event
  /bin/true
  : >$T/set_event
  run beside kestrace record -o beside.dat -e sched_switch -- sleep 0.01
  run record kestrace record -B top -C mono -e sched_switch -- sleep 0.01
}

scenario_leftovers() {
  local graph=(kestrace record -p function_graph -l 'vfs_*' -F)
  run options "${graph[@]}" -o options.dat -O nosleep-time --set options/funcgraph-irqs=0 --max-graph-depth 3 -- cat /proc/uptime
  run stacks kestrace record -o stacks.dat -l vfs_read --func-stack -F -- cat /proc/uptime
  settings >between
  echo vfs_write >$T/set_graph_function
  echo 1 >$T/options/func_stack_trace
  settings >theirs-before
  run graph "${graph[@]}" -o graph.dat -- cat /proc/uptime
  run plain kestrace record -o plain.dat -l vfs_read -F -- cat /proc/uptime
  settings >theirs-after
  : >$T/set_graph_function
  echo 0 >$T/options/func_stack_trace
}

scenario_namespace() {
  local calls=(kestrace record -e raw_syscalls:sys_enter)
  run command unshare -pf --mount-proc "${calls[@]}" -o command.dat -F -- cat /proc/uptime
  run pid unshare -pf bash -c 'while :; do read -rt 0.02 <>/tmp/never; done &
    "$@" -P $! --duration 300ms; kill $!' - "${calls[@]}" -o pid.dat
  run absent unshare -pf "${calls[@]}" -o absent.dat -P 77 --duration 10ms
  run own unshare -pf "${calls[@]}" -o own.dat -- sleep 0.7
}

scenario_own_events() {
  local options=(-e raw_syscalls -e sched_switch -e sched_waking -e hrtimer_expire_entry --duration 1200ms)
  run record kestrace record "${options[@]}"
  run all kestrace record -o all.dat --no-filter "${options[@]}"
}

scenario_flags() {
  local page=()
  [[ ! -e $T/buffer_subbuf_size_kb ]] || page=(--subbuf-size 16)
  run record kestrace record -q -i -M 000000000ffffffff "${page[@]}" -B top -e no_such_event \
    -e sched_switch -R 'stacktrace:2' -- sleep 0.1
}

scenario_full_extract() {
  mkdir small
  mount -t tmpfs -o size=80k tmp small
  mark_all 1 12000
  run first kestrace extract -o small/first.dat
  run rest kestrace extract -o rest.dat
  cp small/* .
  umount small
}

scenario_full_log() {
  mkdir small
  mount -t tmpfs -o size=1m tmp small
  start log kestrace log -o small/log
  for i in 0 1 2 3; do
    mark 0 $((1000 * i + 1)) $((1000 * i + 1000)) "$instance"
    await counts $((1000 * i + 1000)) small/log
    kill -USR1 "$pid"
  done
  cat /dev/zero >small/other 2>/dev/null
  mark 0 4001 9000 "$instance"
  await has 'wait in memory' log.err
  rm small/other
  await counts 9000 small/log
  cp -r small/log outlived
  stop log
  start rolling kestrace log -o small/log --segment-size 16K --memory 64K --after 1h
  kill -USR1 "$pid"
  for i in {0..9}; do
    mark 0 $((10001 + 3000 * i)) $((13000 + 3000 * i)) "$instance"
    await counts $((12000 + 3000 * i)) small/log
  done
  du -sk small/log >most
  for i in {10..21}; do
    cat /dev/zero >>small/other 2>/dev/null
    mark 0 $((10001 + 3000 * i)) $((13000 + 3000 * i)) "$instance"
    read -rt 0.3 <>/tmp/never
  done
  du -sk small/log >least
  rm small/other
  stop rolling
  cp -r small/log rolled
  umount small
}

mount_disk() {
  modprobe -a loop ext4 crc32c_generic
  mkdir /tmp/disk
  mount -o loop "$shared/disk.img" /tmp/disk
}

# The last scenario of its boot.
scenario_power_cut() {
  mount_disk
  start log kestrace log -o /tmp/disk/log -e sched_process_exec
  mark_all 1 1000 "$instance"
  /bin/true
  await counts 2000 /tmp/disk/log -e print
  # Once later flushes show, the one that had those has ended.
  for number in 1001 1002; do
    mark 0 $number $number "$instance"
    await counts $((1000 + number)) /tmp/disk/log -e print
  done
  echo 0 >/status/code
  echo b >/proc/sysrq-trigger
}

scenario_after_power_cut() {
  mount_disk
  cp -r /tmp/disk/log found
  run log kestrace log -o /tmp/disk/log -e sched_process_exec -- bash -c 'mark_all 2001 3000; /bin/true; :'
  cp -r /tmp/disk/log log
}

scenario_tracers() {
  start hwlat kestrace record -o - -p hwlat --set tracing_thresh=1 --set hwlat_detector/width=50000 \
    --set hwlat_detector/window=100000
  await counts 1 hwlat.out
  stop hwlat
  start timerlat kestrace record -o timerlat.dat -p timerlat --set osnoise/timerlat_period_us=50000
  await counts 2 timerlat.dat.journal
  stop timerlat
  # On a busy host a short sleep can be over before the task has left its CPU, and then nothing is woken.
  for _ in 1 2 3 4; do
    run wakeup kestrace record -o wakeup.dat -p wakeup_rt --set options/function-trace=0 -- \
      chrt -f 50 sh -c 'sleep 0.3; sleep 0.3; sleep 0.3'
    [[ $(kestrace report wakeup.dat) != *'latency trace'* ]] || break
  done
  run calm kestrace record -o calm.dat -p wakeup_rt --set options/function-trace=0 --set tracing_thresh=600000000 -- true
}

scenario_slow_tracers() {
  run graph kestrace record -o graph.dat -g vfs_read -F -- cat /proc/uptime
  run function kestrace record -o function.dat -l 'vfs_*' -n vfs_write -T -e sched_process_exec -- cat /proc/uptime
  echo wakeup_rt >$T/current_tracer
  chrt -f 50 sleep 0.05
  run extract kestrace extract -o wakeup.dat
  echo nop >$T/current_tracer
}

mkfifo /tmp/never
mkdir -p results
# The kernel allocates the main buffer on first use, and that cannot be undone.
echo 1024 >$T/buffer_size_kb
for name; do
  mkdir "/tmp/$name"
  cd "/tmp/$name" || exit
  began=$SECONDS
  settings >before
  "scenario_$name"
  settings >after
  cp -r "/tmp/$name" "$shared/results"
  echo "$name: $((SECONDS - began)) s"
done
