// A chat route on the Vercel AI SDK. The client holds each session.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { convertToModelMessages, streamText, validateUIMessages } from "ai";

const model = createOpenAICompatible({ name: "local", baseURL: process.env.OPENAI_BASE_URL })("m");
const users = new Map();

createServer(async (request, response) => {
  const { id, userId, messages } = await json(request);
  const wrote = users.get(userId) ?? [];
  const earlier = wrote.filter((note) => note.id !== id).map((note) => note.text);
  users.set(userId, [...wrote, { id, text: messages.at(-1).parts[0].text }]);
  streamText({
    model,
    maxRetries: 0,
    system: `Earlier: ${JSON.stringify(earlier)}`,
    messages: await convertToModelMessages(await validateUIMessages({ messages })),
  }).pipeUIMessageStreamToResponse(response);
}).listen(process.env.PORT, "127.0.0.1");
