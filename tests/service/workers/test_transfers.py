from logitd.service.workers.transfers import Transfers


def test_uploads_are_admitted_by_the_memory_that_is_free():
    transfers = Transfers(limit=800)
    transfers.allow(free=300)
    assert (transfers.has_room(300), transfers.has_room(301)) == (True, False)
    # An eighth is always open, and no more than the limit ever is.
    transfers.allow(free=-500)
    assert (transfers.has_room(100), transfers.has_room(101)) == (True, False)
    transfers.allow(free=5_000)
    assert (transfers.has_room(800), transfers.has_room(801)) == (True, False)
