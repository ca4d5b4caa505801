import { batch, computed, signal } from "@preact/signals";
import { api, Failure, isMissing } from "../api/http";
import type { Api, EventOf, ServerEvent } from "../api/types";
import { report } from "../state/alerts";
import { awaitTitle, conversations, fetchConversation, markDeleted } from "../state/conversations";
import { onWake } from "../state/tabs";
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
  /** The first question was asked here, and the title that follows its answer has not come. */
  private titleExpected = false;
  private readonly stopWaking = onWake(() => this.catchUp());

  constructor(readonly id: string) {
    this.transcript = new Transcript(id);
    this.connection = new Connection(id, {
      receive: (event) => this.receive(event),
      applied: (runId) => this.order.applied(runId),
      reconnected: () => {
        void conversations.load();
        this.catchUp();
      },
    });
  }

  close() {
    this.connection.close();
    this.stopWaking();
    clearTimeout(this.syncTimer);
    // The sidebar is only a little stale if this fails.
    if (this.titleExpected) awaitTitle(this.id).catch(() => {});
    this.titleExpected = false;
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
    const { requestId } = this.unconfirmed;
    // It is no part of `asked`, since a question whose reply was lost moves the end of the branch.
    const isNew = !chat.editOf && !chat.regenerate && !chat.continue;
    const parentId = isNew ? this.transcript.lastId() : undefined;
    const body = { ...chat, conversationId: this.id, requestId, parentId };
    const { runId } = await api<Api["ChatAccepted"]>("/chat", { method: "POST", body }).catch(
      async (error) => {
        // Something that is still on screen has been deleted.
        if (isMissing(error) || (error instanceof Failure && error.code === "conflict"))
          await this.catchUp();
        throw error;
      },
    );
    if (isNew && !parentId) this.titleExpected = true;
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
      else if (event.type === "changed") this.takeChange(event);
    });
    this.watchForLoss();
  }

  private takeChange({ what }: EventOf<"changed">) {
    switch (what) {
      case "messages":
        this.transcript.refresh().catch((error) => isMissing(error) || report(error));
        return this.refreshListing();
      case "details":
        if (!this.busy.peek()) this.titleExpected = false;
        return this.refreshListing();
      case "deleted":
        this.connection.close();
        return markDeleted(this.id);
    }
  }

  /** Reads what may have changed unannounced. */
  private async catchUp() {
    if (this.transcript.messages.peek() === null) return;
    // Any other failure is the connection's to show and to recover from.
    await Promise.allSettled([
      fetchConversation(this.id).catch((error) => isMissing(error) && markDeleted(this.id)),
      this.transcript.refresh(),
    ]);
  }

  private takeHistory({ messages, truncated, liveRunId = null }: EventOf<"history">) {
    // A title that was written while the socket was opening has no event.
    if (this.transcript.messages.peek() === null) this.refreshListing();
    const [first] = messages;
    this.transcript.takeEnd({ messages, nextCursor: truncated ? first?.parentId : null });
    // Only a message that fills the frame alone is ever cut.
    const cut = truncated && messages.length <= 1;
    // The history says nothing of earlier messages, of which a pair may have been deleted.
    const earlierShown = (this.transcript.messages.peek()?.length ?? 0) > messages.length;
    if (cut || earlierShown) this.transcript.refresh().catch(report);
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
      this.transcript.takeAnswer({ ...answer, status: "failed", error: end, notices: [] });
    } else {
      // Where `final` was cut, the streamed text stands until the whole has been fetched.
      const content = end.truncated ? run.text : end.content;
      const { status, sources, notices } = end;
      this.transcript.takeAnswer({ ...answer, content, status, sources, notices });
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
    // The sidebar is only a little stale if this fails.
    fetchConversation(this.id).catch(() => {});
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
