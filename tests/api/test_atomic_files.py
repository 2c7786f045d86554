"""Files are written whole or not at all, here by `ChannelRange.save`."""

import errno
import os
import resource
import stat
from pathlib import Path

import numpy as np
import pytest

from axfold import ChannelRange

SEEN = ChannelRange().update(np.ones(5000))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_file_has_the_usual_mode_and_an_old_one_keeps_its_own():
    umask = os.umask(0o027)
    SEEN.save("range.npz")
    os.umask(umask)
    assert stat.S_IMODE(os.stat("range.npz").st_mode) == 0o640
    os.chmod("range.npz", 0o600)
    SEEN.save("range.npz")
    assert stat.S_IMODE(os.stat("range.npz").st_mode) == 0o600


def test_a_link_is_followed():
    os.symlink("range.npz", "link")
    SEEN.save("link")
    assert os.path.islink("link")
    assert ChannelRange.load("range.npz").max.size == 5000


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_only_a_regular_file_is_replaced(make):
    make("other")
    with pytest.raises(ValueError, match="cannot write other: it is not a regular file"):
        SEEN.save("other")
    assert (os.listdir(), os.path.isfile("other")) == (["other"], False)


def test_a_missing_folder_is_reported_under_the_given_path():
    with pytest.raises(FileNotFoundError) as caught:
        SEEN.save(Path("absent/range.npz"))
    assert caught.value.filename == "absent/range.npz"


def test_a_failed_write_names_the_file_and_leaves_it_as_it_was():
    Path("range.npz").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError) as caught:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
            SEEN.save("range.npz")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, "range.npz")
    assert (os.listdir(), Path("range.npz").read_text()) == (["range.npz"], "earlier")
