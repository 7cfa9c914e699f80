import threading

import pytest

from oversmooth_cli.parallel import thread_count, thread_map


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 200])
def test_each_item_is_worked_once_and_results_keep_their_order(threads, count):
    seen, told = [], []

    def square(number):
        seen.append(number)
        return number**2

    assert thread_map(square, range(count), threads, told.append) == [n**2 for n in range(count)]
    assert sorted(seen) == list(range(count))
    assert sum(told) <= count


@pytest.mark.parametrize("in_helper", [False, True])
def test_an_error_on_any_thread_reaches_the_caller(in_helper):
    both_at_work, caller = threading.Barrier(2, timeout=30), threading.current_thread()

    def work(_):
        both_at_work.wait()
        if in_helper == (threading.current_thread() is not caller):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        thread_map(work, range(2), threads=2)


def test_shared_work_does_not_share_again():
    before = thread_count()
    assert thread_map(lambda _: thread_count(), range(8), threads=2) == [1] * 8
    assert thread_count() == before
