"""Run unmodified PyTorch code on the model, and write down what it does as a program.

The code gets plain CPU tensors with symbolic sizes and no data, so PyTorch takes the paths of an eager
run. `interception` hands each call to the `recorder` twice: above autograd, where it is a top-level call
for the `writer`, and below, where the model answers in place of a kernel. `tensors` pairs PyTorch's
tensors with the model's and sees their storages die. `symbolic_numbers` does so for sizes, and `data`
computes real values for code that asks. `session` sets all of it up and puts PyTorch back afterwards.
"""
