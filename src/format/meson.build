sources += files(
  'json.c',
  'npy.c',
  'rows.c',
)
