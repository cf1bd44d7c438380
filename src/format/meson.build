sources += files(
  'index.c',
  'index_lock.c',
  'registry.c',
  'json.c',
  'npy.c',
  'rows.c',
)
