"""Telling a failed allocation from a defect."""

# torch reports one, on the CPU or a GPU, as a RuntimeError.
_PHRASES = ("can't allocate memory", "not enough memory", "out of memory")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in _PHRASES)
    )
