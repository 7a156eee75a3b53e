import openai
import spendbrake
from celery import Celery, Task

app = Celery()
brake = spendbrake.Client()
llm = openai.OpenAI(max_retries=0)


@app.task(
    bind=True,
    acks_late=True,  # With the next line: deliver the job again if its worker dies.
    reject_on_worker_lost=True,
    autoretry_for=(spendbrake.Unavailable, openai.APIConnectionError, openai.InternalServerError),  # Never Stopped.
    retry_backoff=True,
)
def summarise(self: Task, tenant: str, pages: list[str]) -> list[str]:
    with brake.run(tenant=tenant, idempotency_key=self.request.id) as run:
        summaries = run.checkpoint or []
        for page in pages[len(summaries) :]:
            prompt = f"Summarise this: {page}"
            with run.reserve(model="gpt-6-luna", input_tokens=len(prompt.encode()) + 20, max_output_tokens=300) as hold:
                reply = llm.responses.create(
                    model=hold.model, input=prompt, max_output_tokens=hold.max_output_tokens, timeout=hold.timeout_s
                )
                hold.settle(reply)
            summaries.append(reply.output_text)
            run.save_checkpoint(summaries)
        return summaries
