"""Nets, workspaces and test support, under the names that Caffe2 gave them."""
