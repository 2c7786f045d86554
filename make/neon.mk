# The core's tests on emulated NEON. The SameBits tests record digests of their results, which must
# equal this machine's. The tests of 2^31 elements and of fork are beyond the emulator.

neon: .venv/build.stamp
	scripts/need-packages g++-aarch64-linux-gnu qemu-user libgtest-dev
	$(configure) -B build/release -DAXFOLD_TESTS=ON
	cmake --build build/release -j $(JOBS) --target axfold_core_tests
	$(configure) -B build/neon -DAXFOLD_TESTS=ON --toolchain cmake/aarch64.cmake \
	  -DAXFOLD_HIGHWAY_INCLUDE_DIR=$(CURDIR)/build/neon/highway
	@# The cross compiler must see Highway's headers without the host's C library beside them.
	mkdir -p build/neon/highway && ln -sfn /usr/include/hwy build/neon/highway/hwy
	cmake --build build/neon -j $(JOBS) --target axfold_core_tests
	build/release/tests/axfold_core_tests --gtest_brief=1 --gtest_filter='SameBits*' \
	  --gtest_output=xml:build/neon/host.xml
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/neon/tests/axfold_core_tests --gtest_brief=1 \
	  --gtest_filter='-Huge*:Fork*' --gtest_output=xml:build/neon/neon.xml
	cd build/neon && grep 'name="digest"' host.xml > host.digests && \
	  grep 'name="digest"' neon.xml | diff host.digests -
	@echo "NEON gives the same bits as this machine."
