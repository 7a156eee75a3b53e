// Streams one reply with the client that CLIENT names. Prints its text, or the error as an application would get it.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { streamText } from "ai";
import OpenAI from "openai";

const { CLIENT, GATEWAY, SPENDBRAKE_AGENT_KEY: apiKey } = process.env;
const openai = { baseURL: `${GATEWAY}/openai/v1`, apiKey };
const anthropic = { baseURL: `${GATEWAY}/anthropic`, apiKey };
const messages = [{ role: "user", content: "Hello" }];
const GPT = "gpt-6-luna";
const CLAUDE = "claude-sonnet-5-6";

async function vercel(model) {
  let text = "";
  for await (const part of streamText({ model, messages, onError() {} }).fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "text-delta") text += part.text;
  }
  return text;
}

const CLIENTS = {
  "vercel-responses": () => vercel(createOpenAI(openai)(GPT)),
  "vercel-chat": () => vercel(createOpenAI(openai).chat(GPT)),
  "vercel-messages": () => vercel(createAnthropic(anthropic)(CLAUDE)),
  "openai-responses": async () =>
    (await new OpenAI(openai).responses.stream({ model: GPT, input: messages }).finalResponse()).output_text,
  "openai-chat": () => new OpenAI(openai).chat.completions.stream({ model: GPT, messages }).finalContent(),
  "anthropic-messages": () =>
    new Anthropic(anthropic).messages.stream({ model: CLAUDE, messages, max_tokens: 128000 }).finalText(),
};

try {
  console.log(await CLIENTS[CLIENT]());
} catch (error) {
  console.log(`${error.name}: ${error.message}`);
  process.exitCode = 1;
}
