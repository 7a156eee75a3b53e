import time


def eventually(check, timeout_s=30, *, every_s=0.05):
    """Calls `check` until it returns something true, and returns that. A failed assertion counts as not yet."""
    give_up_at = time.monotonic() + timeout_s
    while True:
        last_try = time.monotonic() > give_up_at
        try:
            result = check()
            assert result, f"Still {result!r} after {timeout_s} s."
            return result
        except AssertionError:
            if last_try:
                raise
        time.sleep(every_s)
