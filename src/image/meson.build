sources += files(
  'cpu.c',
  'decode/exif.c',
  'decode/fallback.c',
  'decode/jpeg.c',
  'decode/png.c',
  'decode/registry.c',
  'decode/webp.c',
  'effects/blur.c',
  'effects/colour.c',
  'effects/effects.c',
  'effects/erase.c',
  'effects/tone.c',
  'effects/warp.c',
  'image.c',
  'kernels/plain.c',
  'picture.c',
  'plan/effects.c',
  'plan/plan.c',
  'plan/sizes.c',
  'plan/warps.c',
  'remap.c',
  'render.c',
  'resample.c',
  'steps.c',
  'taps.c',
  'transform.c',
  'values.c',
)
if host_machine.cpu_family() == 'x86_64'
  sources += files('kernels/avx2.c', 'kernels/avx512.c')
endif
subdir('jpeg')
