"""Support for tests that Caffe2 also compared against stored archives."""
