"""Queues, threads and caches under more work than they can hold."""

import asyncio
import threading

import pytest

from leadline.admission import Admission, Busy
from leadline.backends import Model
from leadline.conversation import Message, Request
from leadline.conversation.abandon import Abandoned, checkpoint
from leadline.guard.planning.fitting import Fitting
from leadline.tokens.bound import Bound
from leadline.tokens.meter import Meter


def test_the_queue_keeps_its_order_drops_who_left_and_refuses_past_its_limit():
    async def run():
        admission = Admission(lambda size, running: size + sum(running) <= 10, most_waiting=3)
        first = await admission.enter(6)
        large, gone, small = (asyncio.create_task(admission.enter(size)) for size in (9, 9, 1))
        await asyncio.sleep(0)
        assert not small.done()  # It would fit, but the large one came first.
        with pytest.raises(Busy):
            await admission.enter(1)
        gone.cancel()
        admission.leave(first)
        for ticket in await asyncio.gather(large, small):
            admission.leave(ticket)
        await admission.enter(99)  # Alone, anything runs.

    asyncio.run(asyncio.wait_for(run(), 60))


def test_a_turn_that_comes_as_its_task_is_cancelled_is_given_back():
    async def run():
        admission = Admission(lambda claim, running: False)
        first = await admission.enter("a")
        late = asyncio.create_task(admission.enter("b"))
        await asyncio.sleep(0)
        admission.leave(first)
        late.cancel()
        await admission.enter("c")

    asyncio.run(asyncio.wait_for(run(), 60))


def test_huge_fits_hold_up_no_others_and_stop_when_their_clients_go():
    meter = Meter(Bound())
    model = Model(name="m", digest="", window=9, trained_window=None, thinks=False, meter=meter)
    huge, modest = (Request(model="m", messages=[Message("user", "a" * n)]) for n in (10**7, 10**5))
    begun, stopped = [], threading.Event()

    def endless(fitter):
        begun.append(1)
        try:
            while not stopped.wait(0.001):
                checkpoint()
        except Abandoned:
            stopped.set()

    async def run():
        fitting = Fitting()
        fits = [asyncio.create_task(fitting.run(huge, model, endless)) for _ in range(8)]
        while not begun:
            await asyncio.sleep(0.001)
        assert await fitting.run(modest, model, lambda fitter: "served") == "served"
        for fit in reversed(fits):
            fit.cancel()
        assert await fitting.run(huge, model, lambda fitter: "served") == "served"

    asyncio.run(asyncio.wait_for(run(), 60))
    assert stopped.is_set()
    assert begun == [1]
