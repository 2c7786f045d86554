# make wheel                 an sdist, and a manylinux wheel built from it, in dist/
# make release-check         every way to install, tried on the last commit outside the checkout

.PHONY: wheel release-check

wheel: .venv/release.stamp
	CMAKE_ARGS="$(launcher) $$CMAKE_ARGS "'$(CMAKE_FLAGS)' scripts/build-wheel

release-check:
	scripts/need-packages ccache clang git libgtest-dev libhwy-dev ninja-build
	PYTHON='$(PYTHON)' CMAKE_ARGS='$(CMAKE_FLAGS)' scripts/release-check $(CHECKS)
