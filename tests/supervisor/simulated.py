"""Simulated runs, as (start, end, tokens) in the order of the ends. The shapes are model-written, not measured."""


def honest(rng):
    """Heavy-tailed in steps and in context, with calls of 1 to 60 s, pauses, and bursts of quick or parallel calls."""
    calls, now = [], 0.0
    context = rng.lognormvariate(7.6, 0.7)
    for _ in range(min(int(3 * rng.paretovariate(1.3)), 300)):
        shape = rng.random()
        if shape < 0.1:
            for _ in range(rng.randint(2, 6)):
                calls.append((now, now := now + rng.uniform(1, 2), int(context)))
        elif shape < 0.2:
            ends = [now + _seconds(rng) for _ in range(rng.randint(2, 5))]
            calls += [(now, end, int(context / 2)) for end in ends]
            now = max(ends)
        else:
            seconds = _seconds(rng)
            calls.append((now, now := now + seconds, int(context + 50 * seconds)))
        context += min(200 * rng.paretovariate(1.5), 20_000)
        if context > 20_000 and rng.random() < 0.5:  # The agent summarises what it has.
            context = rng.uniform(2000, 5000)
        now += rng.expovariate(1 / 2)
    return sorted(calls, key=lambda call: call[1])


def steady(rng, tokens_per_s, seconds, call_s=None):
    """A runaway whose calls vary, and average this rate."""
    calls, now = [], 0.0
    while now < seconds:
        taken = call_s or _seconds(rng)
        calls.append((now, now := now + taken, int(tokens_per_s * taken * rng.uniform(0.7, 1.3))))
    return calls


def _seconds(rng):
    return min(max(rng.lognormvariate(1.8, 0.9), 1), 60)
