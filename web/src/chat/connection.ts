import { signal } from "@preact/signals";
import { Failure, isMissing, problemOf } from "../api/http";
import type { Problem, ServerEvent } from "../api/types";
import { report } from "../state/alerts";
import { conversations, fetchConversation, markDeleted } from "../state/conversations";
import { Fallback } from "./fallback";
import { Socket } from "./socket";

interface Listener {
  receive(event: ServerEvent): void;
  /** The last event of this run that needs no sending again. */
  applied(runId: string): number;
  /** The socket is back, or the server is. What happened meanwhile was not announced. */
  reconnected(): void;
}

/** Brings a conversation's events: by its socket, and over HTTP while that is down or blocked. */
export class Connection {
  /** Why the conversation cannot be shown. */
  readonly problem = signal<Problem | null>(null);
  readonly unreachable = signal(false);

  private state: "opening" | "socket" | "fallback" | "closed" = "opening";
  private socket?: Socket;
  private readonly fallback: Fallback;

  constructor(
    private readonly id: string,
    private readonly listener: Listener,
  ) {
    this.fallback = new Fallback(id, {
      ...listener,
      reached: (error) => {
        if (isMissing(error)) return this.fail(error);
        if (error === undefined && this.unreachable.peek()) listener.reconnected();
        this.unreachable.value = error !== undefined;
      },
    });
    this.open();
  }

  open() {
    this.state = "opening";
    this.problem.value = null;
    fetchConversation(this.id).then(
      ({ agentPath }) => {
        if (this.state === "closed") return;
        this.socket = new Socket(agentPath, {
          receive: (event) => this.receive(event),
          changed: (open) => this.changeTo(open ? "socket" : "fallback"),
        });
      },
      (error) => this.fail(error),
    );
  }

  close() {
    this.socket?.close();
    this.changeTo("closed");
  }

  sync(after: number) {
    if (this.state === "socket") this.socket?.send({ type: "sync", after });
    else this.expectRun();
  }

  /** Nothing is pushed without a socket, so the fallback has to go and look. */
  expectRun() {
    if (this.state === "fallback") this.fallback.sync();
  }

  private changeTo(state: Connection["state"]) {
    if (state === this.state) return;
    if (state === "socket" && this.state === "fallback") this.listener.reconnected();
    this.state = state;
    this.unreachable.value = false;
    if (state === "fallback") this.fallback.sync();
    else this.fallback.stop();
  }

  private receive(event: ServerEvent) {
    if (event.type === "error" && !event.seq) report(new Failure(event));
    else this.listener.receive(event);
  }

  private fail(error: unknown) {
    // An address that never led anywhere is not a deletion.
    if (isMissing(error) && (this.socket || conversations.find(this.id))) markDeleted(this.id);
    this.problem.value = problemOf(error);
    this.close();
  }
}
