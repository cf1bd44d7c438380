c_tests += files('test_order.c')
