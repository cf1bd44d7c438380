sources += files(
  'decode/exif.c',
  'decode/fallback.c',
  'decode/jpeg.c',
  'decode/png.c',
  'decode/recognise.c',
  'decode/webp.c',
  'effects/blur.c',
  'effects/colour.c',
  'effects/effects.c',
  'effects/erase.c',
  'effects/tone.c',
  'effects/warp.c',
  'image.c',
  'kernels/dispatch.c',
  'kernels/plain.c',
  'picture.c',
  'pixels.c',
  'plan.c',
  'planning/effects.c',
  'planning/sizes.c',
  'planning/warps.c',
  'remap.c',
  'render.c',
  'resample.c',
  'steps.c',
  'taps.c',
  'transform.c',
  'values.c',
)
if host_machine.cpu_family() == 'x86_64'
  sources += files('kernels/avx2.c', 'kernels/avx512.c', 'kernels/avx512_store.c')
endif
subdir('jpeg')
