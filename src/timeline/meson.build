# The logger's latency trigger needs the scheduler model.
core_sources += files(
  'sched/cpus.c',
  'sched/event.c',
  'sched/sched.c',
  'sched/states.c',
  'sched/tasks.c',
)

library_sources += files(
  'checkpoints.c',
  'coverage.c',
  'losses.c',
  'pass.c',
  'replay.c',
  'sched_hook.c',
  'subject.c',
  'sched/image.c',
)
