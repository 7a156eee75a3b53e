const { SPENDBRAKE_URL, SPENDBRAKE_KEY, OPENAI_BASE_URL = "https://api.openai.com/v1", OPENAI_API_KEY } = process.env;

class Stopped extends Error {}

function post(url, key, body, timeoutS) {
  const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
  const signal = AbortSignal.timeout(Math.ceil(timeoutS * 1000));
  return fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal });
}

// Anything but a grant throws, so no call goes out while Spendbrake is away.
async function brake(path, key, body = {}) {
  const response = await post(`${SPENDBRAKE_URL}/api/v1${path}`, key, body, 10);
  const reply = await response.json();
  if (response.ok) return reply;
  if (response.status === 402 || reply.code === "credential_revoked") {
    throw new Stopped(`${reply.stop_reason ?? reply.code} ${reply.message}`);
  }
  throw new Error(`${reply.code}: ${reply.detail}`);
}

async function step(run, messages) {
  const bound = { input_tokens: Buffer.byteLength(JSON.stringify(messages)), max_output_tokens: 500 };
  const hold = await brake("/reservations", run.credential, { model: "gpt-6-luna", ...bound });
  let usage = null; // With no usage, the whole hold is charged: the call may have happened.
  try {
    const request = { model: hold.model, messages, max_completion_tokens: hold.max_output_tokens };
    const response = await post(`${OPENAI_BASE_URL}/chat/completions`, OPENAI_API_KEY, request, hold.timeout_s);
    if (!response.ok) throw new Error(`The provider answered ${response.status}.`);
    const reply = await response.json();
    usage = reply.usage ?? null;
    return reply.choices[0].message;
  } finally {
    await brake(`/reservations/${hold.id}/settle`, run.credential, { usage });
  }
}

try {
  const run = await brake("/runs", SPENDBRAKE_KEY, { tenant: "acme" });
  const messages = [{ role: "user", content: "Plan a reply about order 7, step by step. End with DONE." }];
  let message;
  while (!(message = await step(run, messages)).content.includes("DONE")) {
    messages.push(message, { role: "user", content: "Go on." });
  }
  await brake(`/runs/${run.id}/finish`, run.credential);
  console.log(message.content);
} catch (error) {
  if (!(error instanceof Stopped)) throw error;
  console.log(error.message);
}
