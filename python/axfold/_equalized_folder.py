"""What `axfold equalize` adds to a model's folder. The command needs these without PyTorch."""

from pathlib import PurePath

# A folder of their own, since some servers load every *.safetensors beside the model as weights.
EVIDENCE = PurePath("equalization")

SCALES = EVIDENCE / "scales.safetensors"
RANGES = EVIDENCE / "ranges.safetensors"
VERDICT = EVIDENCE / "verdict.json"
REPORT = EVIDENCE / "report.md"
PLOT = EVIDENCE / "ranges.png"

ADDED_FILES = (SCALES, RANGES, VERDICT, REPORT, PLOT)
