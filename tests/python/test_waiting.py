"""Futures, threads, Ctrl-C and fork."""

import asyncio
import concurrent.futures
import gc
import os
import signal
import threading
import weakref

import chipd
import numpy as np
import pytest
from helpers import ADD, CRASH, ENDLESS, MOODY, eventually, floats, run_script, same


def is_running(worker):
    return any(run.stage == "running" for each in worker.tenants() for run in each.runs)


@pytest.fixture
def interrupt(daemons):
    """Sends this process a Ctrl-C once a kernel is running."""

    def send():
        with chipd.connect(daemons[0].path) as watcher:
            eventually(lambda: is_running(watcher))
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = threading.Thread(target=send)
    yield thread.start
    thread.join()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("transport", ["channel", "nng"])
def test_futures_take_effect_in_order_and_work_with_the_standard_library(daemons, transport):
    with chipd.connect(daemons[0].path, transport=transport) as worker:
        moody, x = worker.kernel(MOODY), np.zeros(100, "f4")
        futures = [moody.submit(chipd.inout(x), 0) for _ in range(300)]
        assert all(each.result() is x for each in concurrent.futures.as_completed(futures, 60))
        assert set(x) == {300} and worker.info.transport == transport
        last = moody.submit(chipd.inout(x), 1000)
    assert last.done() and set(x) == {301} and not last.cancel()


def test_a_future_keeps_its_arrays_alive_and_no_longer(worker, moody):
    x = np.zeros(1 << 20, "f4")
    alive, future = weakref.ref(x), moody.submit(chipd.inout(x), ENDLESS)
    del x
    gc.collect()
    assert alive() is not None
    with pytest.raises(TimeoutError):
        future.result(0.01)
    with pytest.raises(TimeoutError):
        worker.drain(0.01)
    assert future.cancel() and future.cancelled()
    assert concurrent.futures.wait([future], 0).done == {future}
    with pytest.raises(concurrent.futures.CancelledError):
        future.result()
    eventually(lambda: alive() is None)


def test_a_failure_is_the_futures_own(moody):
    bad, good = (moody.submit(chipd.inout(floats(0)), how) for how in (CRASH, 0))
    assert good.result() == 1
    assert isinstance(bad.exception(), chipd.RunError) and not bad.cancel()


def test_a_callback_may_submit_wait_close_and_fail(daemons):
    worker = chipd.connect(daemons[0].path)
    moody, outcome = worker.kernel(MOODY), concurrent.futures.Future()

    def go_on(_):
        result = moody.submit(chipd.inout(floats(1)), 0).result()
        worker.close()
        outcome.set_result(result)

    first = moody.submit(chipd.inout(floats(0)), 3_000_000)
    first.add_done_callback(lambda _: 1 / 0)
    first.add_done_callback(go_on)
    assert outcome.result(60) == 2


def test_awaiting_leaves_the_loop_free_and_a_timeout_cancels(worker, add, moody):
    async def main():
        sums = await asyncio.gather(*(add.submit([i], [1], chipd.out()) for i in range(20)))
        assert np.concatenate(sums).tolist() == list(range(1, 21))
        with pytest.raises(chipd.RunError):
            await moody.submit(chipd.inout(floats(0)), CRASH)
        hung = moody.submit(chipd.inout(floats(0)), ENDLESS)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(hung, 0.05)
        assert hung.cancelled()
        assert await asyncio.wrap_future(add.submit([1], [1], chipd.out())) == 2

    asyncio.run(main())


def test_asyncio_waits_for_futures_and_cancels_them_without_blocking(worker, add, moody):
    async def main():
        futures = {moody.submit(chipd.inout(floats(i)), 3_000_000) for i in range(4)}
        done, pending = await asyncio.wait(futures, timeout=60)
        assert (done, pending) == (futures, set()) and not any(f.running() for f in done)
        for cancel in lambda f: f.cancel(), lambda f: asyncio.wrap_future(f).cancel():
            hung = moody.submit(chipd.inout(floats(0)), ENDLESS)
            eventually(lambda: is_running(worker))
            assert await asyncio.wait([hung], timeout=0.01) == (set(), {hung})
            cancel(hung)
            await asyncio.sleep(0)
            # The worker gives a kernel a second to end, and the loop has gone on meanwhile.
            assert hung.running()
            await asyncio.wait([hung], timeout=60)
            assert hung.cancelled()

    # In debug mode, the loop refuses calls from other threads.
    asyncio.run(main(), debug=True)


def test_a_callback_can_be_taken_back(moody):
    hung, called = moody.submit(chipd.inout(floats(0)), ENDLESS), []
    hung.add_done_callback(called.append)
    hung.add_done_callback(lambda _: called.append("kept"))
    assert hung.remove_done_callback(called.append) == 1
    hung.cancel()
    assert eventually(lambda: called) == ["kept"]


@pytest.mark.parametrize("way", ["call", "future"])
def test_ctrl_c_cancels_while_other_threads_run(worker, moody, interrupt, way):
    x = floats(0)
    with pytest.raises(KeyboardInterrupt):
        if way == "call":
            interrupt()
            moody(chipd.inout(x), ENDLESS)
        future = moody.submit(chipd.inout(x), ENDLESS)
        interrupt()
        future.result()
    assert not is_running(worker)
    assert moody(chipd.inout(x), 0) == 1


def test_a_second_ctrl_c_leaves_a_worker_that_does_not_answer():
    printed = run_script("""
        import chipd, os, signal
        from helpers import *

        def press(*_):
            if presses.pop():
                signal.setitimer(signal.ITIMER_REAL, 0.2)
            raise KeyboardInterrupt

        presses = [False, True, False]
        signal.signal(signal.SIGALRM, press)
        with chipd.connect(device=DEVICE) as worker:
            add, stats = worker.kernel(ADD), worker.status()
            for pid in stats.supervisor_pid, stats.executor_pid:
                os.kill(pid, signal.SIGSTOP)
            for work in lambda: worker.kernel(MOODY), lambda: add([1], [1], chipd.out()):
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.1)
                    work()
                except KeyboardInterrupt:
                    print("left")
            for pid in stats.supervisor_pid, stats.executor_pid:
                os.kill(pid, signal.SIGCONT)
        """)
    assert printed == "left\nleft\n"


def test_threads_share_a_function(add):
    def work(number):
        a = np.full(50, number, "f4")
        for i in range(100):
            got = add(a, a, chipd.out()) if i % 2 else add.submit(a, a, chipd.out()).result()
            same(got, 2 * a)

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))


def test_closing_beside_other_threads_fails_their_calls(daemons):
    def work(function, submits):
        with pytest.raises((chipd.UnreachableError, chipd.CancelledError)):
            while True:
                x = function.worker.upload(floats(1))
                function.submit(x, x, chipd.out()).result() if submits else function(
                    x, x, chipd.out()
                )

    for _ in range(10):
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            with chipd.connect(daemons[0].path) as worker:
                add, before = worker.kernel(ADD), worker.status().runs_done
                threads = [pool.submit(work, add, i % 2) for i in range(4)]
                eventually(lambda: worker.status().runs_done > before + 5)  # noqa: B023
            for each in threads:
                each.result(60)


def test_leaving_by_an_exception_cancels(daemons):
    with pytest.raises(ZeroDivisionError), chipd.connect(daemons[0].path) as worker:
        future = worker.kernel(MOODY).submit(chipd.inout(floats(0)), ENDLESS)
        raise ZeroDivisionError
    assert isinstance(future.exception(0), chipd.CancelledError)


def test_after_a_fork_it_works_or_says_why_not(daemons):
    printed = run_script(
        """
        import chipd, gc, os, sys
        from helpers import *

        def in_child(*works):
            if pid := os.fork():
                return print("status", os.waitpid(pid, 0)[1], flush=True)
            for work in works:
                try:
                    print(work())
                except chipd.UnsupportedError as error:
                    print('"spawn"' in str(error) or "own process" in str(error))
            sys.exit()

        def copy_much():
            chipd.copy(result := np.zeros(1 << 21), np.ones(1 << 21, "f4"))
            return result.sum()

        copy_much()
        in_child(lambda: chipd.connect(sys.argv[1]).kernel(ADD)([1], [2], chipd.out()), copy_much)
        with chipd.connect(sys.argv[1]) as worker, chipd.Group([worker]) as group:
            moody, x, shared = worker.kernel(MOODY), worker.zeros(1), worker.shared(1)
            both, hung = group.kernel(MOODY), moody.submit(chipd.inout(floats(0)), ENDLESS)
            in_child(
                hung.result,
                lambda: moody(chipd.inout(shared), 0),
                lambda: moody.submit(chipd.inout(shared), 0),
                lambda: both([[chipd.inout(shared), 0]]),
                lambda: worker.kernel(ADD),
                lambda: chipd.connect(sys.argv[1]),
                x.numpy,
                shared.sum,
            )
            print(hung.cancel(), moody(chipd.inout(shared), 0))
            moody.submit(chipd.inout(floats(0)), 0)
        """,
        daemons[0].path,
    )
    wanted = ["[3.]", "2097152.0", "status 0", *["True"] * 7, "0.0", "status 0", "True [1.]"]
    assert printed.splitlines() == wanted


def test_a_program_may_end_with_runs_in_flight():
    pid = run_script("""
        import chipd
        from helpers import *
        worker = chipd.connect(device=DEVICE)
        worker.kernel(MOODY).submit(chipd.inout(worker.shared(1)), ENDLESS)
        print(worker.status().executor_pid)
        """)

    def is_gone():
        try:
            return open(f"/proc/{int(pid)}/stat").read().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    eventually(is_gone)
