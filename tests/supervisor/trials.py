"""The rate rules on simulated time: learn from some honest runs, then judge others, and runaways."""

import random

from governance.ledger.models import Feature
from governance.ledger.runs.limits import of_feature, rate_rules
from governance.ledger.runs.token_rate import first_trip
from governance.supervisor import learning
from tests.supervisor import simulated

HONEST, RUNAWAYS, MULTIPLES = 2000, 20, (2, 10, 50)


def trial(seed, learned_from=1000):
    """How many honest runs are stopped, and the seconds to the stop of the runaways at each multiple of normal."""
    rng, feature = random.Random(seed), Feature()
    past = [simulated.honest(rng) for _ in range(learned_from)]
    learned = learning.learn(past, feature)
    rules = rate_rules(of_feature(Feature(**learned._asdict(), learned_runs=learned_from)))

    def stopped_at(calls):
        return min(
            (streak.trips_at for rule in rules if (streak := first_trip(calls, rule, calls[-1][1]))), default=None
        )

    wronged = sum(stopped_at(simulated.honest(rng)) is not None for _ in range(HONEST))
    caught = {}
    for multiple in MULTIPLES:
        runaways = (simulated.steady(rng, multiple * learned.learned_tokens_per_s, 15_000) for _ in range(RUNAWAYS))
        caught[multiple] = [at for at in map(stopped_at, runaways) if at]
    return wronged, caught
