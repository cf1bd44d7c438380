c_tests += files('test_crc.c', 'test_random.c')
