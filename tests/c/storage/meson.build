c_tests += files(
  'test_answers.c',
  'test_backends.c',
  'test_curl_declarations.c',
  'test_requests.c',
  'test_signing.c',
)
