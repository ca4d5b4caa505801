import { batch, computed, signal } from "@preact/signals";
import { api, isMissing } from "../api/http";
import type { Api, EventOf, ServerEvent } from "../api/types";
import { report } from "../state/alerts";
import { awaitTitle, fetchConversation } from "../state/conversations";
import { Connection } from "./connection";
import { Order } from "./order";
import { advance, begin, type Run } from "./run";
import { answerOf, Transcript } from "./transcript";

/** How long a gap may last before the missing events are asked for. */
const GAP_WAIT = 1_000;
/** A lost last event leaves no gap, so a silent run is asked about too. */
const SILENCE_WAIT = 15_000;

/** An open conversation: what is stored, the run in progress, and the connection behind both. */
export class Thread {
  readonly transcript: Transcript;
  readonly connection: Connection;
  readonly run = signal<Run | null>(null);
  /** Runs that were seen to their end here, whose traces need no fetching. */
  readonly watched = new Map<string, Run>();
  /** The run in progress. It is known before its first event comes. */
  private readonly liveId = signal<string | null>(null);
  readonly busy = computed(() => this.liveId.value !== null);
  /** The latest run that this tab asked for. */
  readonly asked = signal<string | null>(null);

  private readonly order = new Order();
  private unconfirmed?: { chat: string; requestId: string };
  private syncTimer = 0;
  private syncingGap = false;

  constructor(readonly id: string) {
    this.transcript = new Transcript(id);
    this.connection = new Connection(id, {
      receive: (event) => this.receive(event),
      applied: (runId) => this.order.applied(runId),
    });
  }

  close() {
    this.connection.close();
    clearTimeout(this.syncTimer);
  }

  /**
   * Asks over HTTP, whatever the size: the reply says for certain whether this very question was
   * taken, which a refusal on the socket does not. The run's events still come by the socket.
   */
  async ask(chat: Api["Chat"]) {
    // If a reply is lost, sending the same again joins the first run instead of starting another.
    const asked = JSON.stringify(chat);
    if (this.unconfirmed?.chat !== asked) {
      const requestId = crypto.getRandomValues(new Uint32Array(4)).join("-");
      this.unconfirmed = { chat: asked, requestId };
    }
    const body = { ...chat, conversationId: this.id, requestId: this.unconfirmed.requestId };
    const { runId } = await api<Api["ChatAccepted"]>("/chat", { method: "POST", body });
    this.unconfirmed = undefined;
    this.asked.value = runId;
    // A quick run can end before its acceptance is read.
    if (!this.order.isFinished(runId)) this.liveId.value = runId;
    this.refreshListing();
    this.connection.expectRun();
    this.watchForLoss();
  }

  stop() {
    api("/chat/cancel", { method: "POST", body: { conversationId: this.id } }).catch(report);
  }

  private receive(event: ServerEvent) {
    batch(() => {
      if (event.runId && event.seq) {
        for (const next of this.order.take(event.runId, event.seq, event)) this.apply(next);
      } else if (event.type === "history") this.takeHistory(event);
    });
    this.watchForLoss();
  }

  private takeHistory({ messages, truncated, liveRunId = null }: EventOf<"history">) {
    const [first] = messages;
    this.transcript.takeEnd({ messages, nextCursor: truncated ? first?.parentId : null });
    // Only a message that fills the frame alone is ever cut.
    if (truncated && messages.length <= 1) this.transcript.refresh().catch(report);
    for (const { role, runId } of messages) {
      if (role === "assistant" && runId && runId !== liveRunId) this.order.finish(runId);
    }
    this.order.keepOnly(liveRunId);
    this.follow(liveRunId && !this.order.isFinished(liveRunId) ? liveRunId : null);
  }

  private apply(event: ServerEvent) {
    if (event.type === "run_started") {
      const run = begin(event);
      this.order.keepOnly(run.id);
      this.follow(run.id);
      this.run.value = run;
      if (!this.transcript.takeQuestion(event)) this.transcript.refresh().catch(report);
      return;
    }
    const before = this.run.peek();
    if (!before || before.id !== event.runId) return;
    const run = advance(before, event);
    this.run.value = run;
    if (event.type === "final" || event.type === "error") this.conclude(run, event);
  }

  private conclude(run: Run, end: EventOf<"final" | "error">) {
    const answer = answerOf(run);
    if (end.type === "error") {
      this.transcript.takeAnswer({ ...answer, status: "failed", error: end });
    } else {
      // Where `final` was cut, the streamed text stands until the whole has been fetched.
      const content = end.truncated ? run.text : end.content;
      this.transcript.takeAnswer({ ...answer, content, status: end.status, sources: end.sources });
    }
    this.watched.set(run.id, run);
    this.order.finish(run.id);
    this.follow(null);
    // Only the stored message lists its variants, and only it is never cut.
    this.transcript.fetchWhole(answer.id).catch((error) => isMissing(error) || report(error));
  }

  private follow(runId: string | null) {
    const ended = this.busy.peek() && !runId;
    this.liveId.value = runId;
    if (ended) this.refreshListing();
    if (this.run.peek()?.id !== runId) this.run.value = null;
  }

  private refreshListing() {
    const first = (this.transcript.messages.peek()?.length ?? 0) <= 2 && !this.busy.peek();
    // The sidebar is only a little stale if this fails.
    (first ? awaitTitle : fetchConversation)(this.id).catch(() => {});
  }

  private watchForLoss() {
    const gap = this.order.hasGap();
    // Events after a gap must not keep putting off the request for what is missing.
    if (gap && this.syncingGap) return;
    clearTimeout(this.syncTimer);
    this.syncingGap = gap;
    if (gap || this.busy.peek()) {
      this.syncTimer = setTimeout(() => this.sync(), gap ? GAP_WAIT : SILENCE_WAIT);
    }
  }

  private sync() {
    this.syncingGap = false;
    this.connection.sync(this.order.applied(this.liveId.peek()));
  }
}

let current: Thread | undefined;

/** The thread of conversation `id`. One is open at a time, so this closes any other. */
export function openThread(id: string): Thread {
  if (current?.id !== id) {
    current?.close();
    current = new Thread(id);
  }
  return current;
}

export function closeThread(thread?: Thread) {
  thread?.close();
  if (current === thread) current = undefined;
}
