"""Training on a CPU: the operations of `models.ops` as compiled kernels, with their gradients.

A layer of a graph network is small, so under torch most of its time goes on dispatch, on fresh
memory and on passes that could be one. Here a whole network is a single node of torch's autograd.
"""
