# The logger's triggers are subscribers too, so the static recorder has the timeline.
core_sources += files(
  'coverage.c',
  'event.c',
  'functions.c',
  'machines.c',
  'model.c',
  'subject.c',
  'tasks.c',
  'timeline.c',
  'pass/checkpoints.c',
  'pass/copies.c',
  'pass/image.c',
  'pass/merge.c',
  'pass/setup.c',
  'pass/shortcut.c',
  'pass/survey.c',
  'pass/window.c',
  'sched/cpus.c',
  'sched/delays.c',
  'sched/states.c',
  'sched/switch.c',
  'sched/wakeup.c',
  'spans/calls.c',
  'spans/context.c',
  'spans/interrupts.c',
  'spans/markers.c',
  'spans/objects.c',
  'spans/pending.c',
  'spans/samples.c',
  'spans/stacks.c',
  'spans/syscalls.c',
  'spans/waits.c',
)

library_sources += files('spans/syscall_names.c')
library_sources += files(
)
