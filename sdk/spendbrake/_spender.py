"""Whoever reserves: a run, or a tenant with no run."""

from contextlib import suppress

from spendbrake._api import Api, Ending, Json, new_idempotency_key, run_path
from spendbrake._errors import BadRequest, Stopped, Unavailable, stopped


class Spender:
    def __init__(self, key: str, run_id: str | None = None, defaults: Json | None = None) -> None:
        self.key, self.run_id = key, run_id
        self.defaults = defaults or {}  # Sent with every reserve.
        self.has_heard = False  # The caller has had this run's stop raised at it.

    def tell(self, stop: Stopped) -> Stopped:
        self.has_heard = self.has_heard or stop.reason != "budget_held"
        return stop

    async def reserve(self, api: Api, order: Json, retry_s: float | None = None) -> Json:
        body, once = self.defaults | order, new_idempotency_key()
        return await api.request("POST", "/reservations", self.key, body, idempotency_key=once, retry_s=retry_s)

    async def look(self, api: Api, model: str | None = None) -> Stopped | None:
        """Why a call in flight must end, if it must.

        One dry run sees a stop, the deadline and every switch, where reading the run would miss the switches and
        carry the checkpoint. What is in flight is already held, so it may go on while the server is away.
        """
        order: Json = {"model": model, "input_tokens": 0, "max_output_tokens": 0} if model else {"tool": "(in flight)"}
        try:
            await self.reserve(api, order | {"dry_run": True}, retry_s=0)
        except Stopped as stop:
            if stop.run_id:  # The credential is revoked.
                return stop
            if stop.reason in ("kill_switch", "tenant_archived", "deadline"):
                return await self._refused(api, order) if self.run_id else stop
        except Unavailable, BadRequest:
            pass
        return None

    async def _refused(self, api: Api, order: Json) -> Stopped | None:
        """Only a real refusal stops the run, which lets an admin resume it when the switch is lifted."""
        try:
            grant = await self.reserve(api, order)
            await api.end_hold(Ending(f"/reservations/{grant['id']}/release", self.key, {}))  # Lifted meanwhile.
        except Stopped as stop:
            return None if stop.reason == "budget_held" else stop
        except Unavailable, BadRequest:
            pass
        return None

    async def time_out(self, api: Api, timeout_s: float) -> Stopped:
        """A hold's timeout is cut short by the deadline, so the server says which of the two has passed."""
        if stop := await self.look(api):
            return stop
        if self.run_id:
            with suppress(Unavailable, BadRequest):
                run = await api.request("POST", run_path(self.run_id, "/stop"), self.key, {"reason": "call_timeout"})
                if run["stop"]:
                    return stopped(run["stop"], self.run_id)
        detail = f"A call did not end within its timeout of {timeout_s:g} s."
        message = "This task took too long and was stopped."
        return Stopped(detail, "call_timeout", message, self.run_id, {"limit": timeout_s})
