sources += files(
  'blocks.c',
  'exact.c',
  'groups.c',
  'interleave.c',
  'list.c',
  'mix.c',
  'order.c',
  'runs.c',
  'shares.c',
  'step_maker.c',
  'visits.c',
  'window.c',
)
