# The core's tests on emulated NEON, whose results must have the stored digests too. The tests of
# 2^31 elements and of fork are beyond the emulator.

neon: .venv/build.stamp
	scripts/need-packages g++-aarch64-linux-gnu qemu-user libgtest-dev
	$(configure) -B build/neon -DAXFOLD_TESTS=ON --toolchain cmake/aarch64.cmake \
	  -DAXFOLD_HIGHWAY_INCLUDE_DIR=$(CURDIR)/build/neon/highway
	@# The cross compiler must see Highway's headers without the host's C library beside them.
	mkdir -p build/neon/highway && ln -sfn /usr/include/hwy build/neon/highway/hwy
	cmake --build build/neon -j $(JOBS) --target axfold_core_tests
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/neon/tests/axfold_core_tests --gtest_brief=1 \
	  --gtest_filter='-Huge*:Fork*'
