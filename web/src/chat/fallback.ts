import { api, request } from "../api/http";
import { readEvents } from "../api/sse";
import type { Api, ServerEvent } from "../api/types";
import { fetchConversation } from "../state/conversations";
import { fetchPage } from "./transcript";

const POLL_EVERY = 4_000;

interface Listener {
  receive(event: ServerEvent): void;
  applied(runId: string): number;
  /** Told after each try, with the error if it failed. */
  reached(error?: unknown): void;
}

/** Gives the socket's events over plain HTTP, for as long as there is no socket. */
export class Fallback {
  private round = new AbortController();
  private timer = 0;

  constructor(
    private readonly conversationId: string,
    private readonly listener: Listener,
  ) {}

  /** Starts, or starts again, with the history. */
  sync() {
    this.stop();
    this.round = new AbortController();
    void this.poll(this.round.signal);
  }

  stop() {
    this.round.abort();
    clearTimeout(this.timer);
  }

  private async poll(signal: AbortSignal, seen?: number) {
    let upTo = seen;
    try {
      if (seen === undefined || !document.hidden) {
        const { updatedAt } = await fetchConversation(this.conversationId);
        if (signal.aborted) return;
        this.listener.reached();
        // A stream can end before its run does, so after one nothing counts as seen.
        if (updatedAt !== seen) upTo = (await this.follow(signal)) ? undefined : updatedAt;
      }
    } catch (error) {
      upTo = undefined;
      if (!signal.aborted) this.listener.reached(error);
    }
    if (!signal.aborted) this.timer = setTimeout(() => this.poll(signal, upTo), POLL_EVERY);
  }

  /** Gives the history and then the live run, and says whether there was one. */
  private async follow(signal: AbortSignal): Promise<boolean> {
    const { conversationId, listener } = this;
    const query = { conversationId };
    const { runId } = await api<Api["Pending"]>("/chat/pending", { query, signal });
    const { messages, nextCursor } = await fetchPage(conversationId);
    signal.throwIfAborted();
    listener.receive({ type: "history", messages, liveRunId: runId, truncated: !!nextCursor });
    if (!runId) return false;
    const stream = await request("/chat/stream", {
      query: { ...query, runId },
      headers: { accept: "text/event-stream", "last-event-id": String(listener.applied(runId)) },
      signal,
    });
    await readEvents(stream, listener.receive);
    return true;
  }
}
