import type { ServerEvent } from "./types";

/** Reads server-sent events from a response, since `EventSource` cannot send a token. */
export async function readEvents(response: Response, receive: (event: ServerEvent) => void) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data:")) receive(JSON.parse(line.slice("data:".length)));
    }
  }
}
