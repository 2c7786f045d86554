"""Nets, workspaces and test support, under the names that Caffe2 gave them."""

import axfold  # noqa: F401  (an unbuilt checkout says so, before protobuf can be missed)
