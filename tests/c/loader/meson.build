c_tests += files('test_composed.c', 'test_many_cores.c', 'test_metrics.c', 'test_pass.c', 'test_staging.c')
