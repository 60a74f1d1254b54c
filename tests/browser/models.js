/** A stand-in for an OpenAI-compatible server. */
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Flags the second sentence of any review, and writes one short review. Gives its address. */
export async function modelServer(t) {
  const server = createServer(async (request, response) => {
    response.setHeader("Content-Type", "application/json");
    if (request.method === "GET") return response.end(JSON.stringify({ data: [{ id: "small-model" }] }));
    const prompt = (await json(request)).messages[0].content;
    const review = prompt.split("<review>")[1]?.split("</review>")[0].trim().split("\n");
    const verdicts = review?.map((_, at) => `${at + 1}. ${at === 1 ? "No. It says too little." : "Yes"}`).join("\n");
    const content = prompt.includes("List only") ? "2. It is vague." : (verdicts ?? "Summary of the Paper:\nIt is about tides.\nRecommendation: 6");
    const usage = { prompt_tokens: Math.ceil(prompt.length / 4), completion_tokens: 20 };
    response.end(JSON.stringify({ choices: [{ message: { content }, finish_reason: "stop" }], usage }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/v1`;
}
