binding_sources = files(
  'batch.c',
  'convert.c',
  'dataset.c',
  'metrics.c',
  'module.c',
  'order.c',
  'pass.c',
  'pillow.c',
  'table.c',
  'transform.c',
  'writer.c',
)
