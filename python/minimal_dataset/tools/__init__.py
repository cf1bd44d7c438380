"""What is built on the library: the command line, the sweep and the simulator. All private."""
