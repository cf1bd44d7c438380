c_tests += files('test_random.c')
