sources += files(
  'decode/exif.c',
  'decode/fallback.c',
  'decode/jpeg.c',
  'decode/png.c',
  'decode/recognise.c',
  'decode/webp.c',
  'image.c',
  'kernels/dispatch.c',
  'kernels/plain.c',
  'picture.c',
  'plan.c',
  'remap.c',
  'render.c',
  'resample.c',
  'taps.c',
  'transform.c',
  'values.c',
)
if host_machine.cpu_family() == 'x86_64'
  sources += files('kernels/avx2.c', 'kernels/avx512.c')
endif
subdir('jpeg')
