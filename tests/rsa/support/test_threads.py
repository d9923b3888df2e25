import threading

import pytest

from rsa_jax.support import threads


def test_every_piece_is_done_once():
    assert sorted(threads.share_out(lambda piece: piece * 2, range(500))) == list(range(0, 1000, 2))


def test_an_error_in_a_helper_reaches_the_caller_and_stops_the_rest(monkeypatch):
    monkeypatch.setattr(threads, "workers", lambda: 2)
    caller, failed, done = threading.current_thread(), threading.Event(), []

    def work(piece):
        if threading.current_thread() is not caller:
            failed.set()
            raise KeyError(piece)
        assert failed.wait(30)
        done.append(piece)

    with pytest.raises(KeyError):
        list(threads.share_out(work, range(10**6)))
    assert len(done) < 10**6 - 1
