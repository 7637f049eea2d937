#!/bin/bash
# Runs in the guest, as `scripts/guest -i stalls.sh CASE...`, in a folder that holds kestrace and
# test-stalls. It records each case of stalls.c as results/CASE.dat. What the tasks printed goes to CASE.tasks.
# shellcheck disable=SC2317
[[ -e /boot/busybox && -d /status ]] || {
  echo "this changes the kernel's settings, so it runs only in scripts/guest" >&2
  exit 2
}
set -e
results=$PWD/results
mkdir -p "$results" /tmp/work/{cgroup,disk,zram}
# No file of the host is read while a case runs, since that would be a stall too.
cp kestrace test-stalls /tmp/work
cd /tmp/work
mount -t cgroup2 none cgroup
echo +cpu +memory >cgroup/cgroup.subtree_control
/boot/busybox ip link set lo up

# While QEMU 7.2 counts instructions, a busy first CPU starves the second, and Linux 6.1 stays busy until that one is up.
# So boot that kernel with maxcpus=1. Here a quota makes the first CPU pause.
mkdir cgroup/boot
echo '1000 10000' >cgroup/boot/cpu.max
(echo 0 >cgroup/boot/cgroup.procs && echo 1 >/sys/devices/system/cpu/cpu1/online)

make_ext4() {
  modprobe -a crc32c_generic ext4 2>/dev/null || modprobe ext4
  mkfs.ext4 -qF -b 4096 -E lazy_itable_init=0,lazy_journal_init=0,nodiscard "$1" 16M >/dev/null
  mount -o noatime,commit=600 "$1" "$2"
}

need_disk() {
  [[ ! -e disk/cold ]] || return 0
  modprobe null_blk gb=1 memory_backed=1 irqmode=2 completion_nsec=8000000
  make_ext4 /dev/nullb0 disk
  dd if=/dev/zero of=disk/cold bs=1M count=1 conv=fsync status=none
  sync -f disk
}

need_zram() {
  modprobe zram num_devices=2
  echo 32M >"/sys/block/zram$1/disksize"
}

prepare() {
  case $1 in
    direct_read | journal | major_faults) need_disk ;;
    binder_sleep) modprobe binder_linux ;;
    quota) mkdir cgroup/quota && echo '8000 60000' >cgroup/quota/cpu.max ;;
    rt_limit) limit_real_time 10000 90000 ;;
    kworker) need_zram 0 && make_ext4 /dev/zram0 zram && echo 2 >/sys/bus/workqueue/devices/writeback/cpumask ;;
    reclaim)
      need_zram 1
      /boot/busybox mkswap /dev/zram1 >/dev/null
      /boot/busybox swapon /dev/zram1
      mkdir cgroup/small
      echo 8M >cgroup/small/memory.max
      ;;
  esac
}

# RUNTIME PERIOD, in an order that never has the first above the second.
limit_real_time() {
  echo -1 >/proc/sys/kernel/sched_rt_runtime_us
  echo "$2" >/proc/sys/kernel/sched_rt_period_us
  echo "$1" >/proc/sys/kernel/sched_rt_runtime_us
}

for name; do
  prepare "$name"
  ./kestrace record --preset stall -o "$name.dat" -- ./test-stalls "$name" >"$name.tasks" 2>"$name.err"
  [[ $name != rt_limit ]] || limit_real_time 950000 1000000
  cp "$name".* "$results"
done
