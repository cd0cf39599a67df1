import os

# oneDNN picks kernels and scratch memory by the processor. The model follows those for AVX2.
os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX2")
