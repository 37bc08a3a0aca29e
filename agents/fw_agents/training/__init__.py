"""Training. Its modules need the extra `train`, except those that read and check configs."""
