"""`DummyModel`, and the step times that it takes."""
