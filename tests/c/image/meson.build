c_tests += files(
  'test_cpu.c',
  'test_image_damage.c',
  'test_kernels.c', 'test_masks.c',
  'test_pillow_work.c',
  'test_transforms.c',
)
