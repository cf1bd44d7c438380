c_tests += files(
  'test_image_damage.c',
  'test_kernels.c',
  'test_transforms.c',
)
