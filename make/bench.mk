# make bench                 axfold beside its peers, a sweep of random shapes, and the rest

# PyTorch comes from the integrations' environment, and the other peers from .venv.
bench: build .venv/bench.stamp $(CURDIR)/.venv-integrations/installed.stamp
	$(python) bench/speed.py bench/cases.csv numpy torch=$(integrations)/bin/python onnxruntime \
	  jax numbagg cv2 limit axfold > build/speed.txt
	@cat build/speed.txt
	$(python) bench/chart.py build/speed.txt build/speed.png
	$(python) bench/jobs.py bench/jobs.csv numpy sorting torch=$(integrations)/bin/python jax \
	  bottleneck numbagg limit axfold
	$(python) bench/groups.py bench/groups.csv numpy torch=$(integrations)/bin/python numbagg flox \
	  pandas limit axfold
	$(python) bench/order_data.py
	$(python) bench/sweep.py
	$(python) bench/beyond_the_table.py
