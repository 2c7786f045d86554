"""An independent implementation of Caffe2's Python API, over axfold's operator runtime."""
