import { batch, signal } from "@preact/signals";
import { api } from "../api/http";
import type { Api, EventOf, Message } from "../api/types";
import type { Run } from "./run";

const PAGE = 40;
const LARGEST_PAGE = 1_000;

export function fetchPage(conversationId: string, cursor?: string, limit = PAGE) {
  const query = { conversationId, cursor, backwards: true, limit };
  return api<Api["MessageList"]>("/messages", { query });
}

/** The branch's last `count` messages, as one page. */
async function fetchLast(conversationId: string, count: number): Promise<Api["MessageList"]> {
  let messages: Message[] = [];
  let nextCursor: string | undefined;
  do {
    const limit = Math.min(count - messages.length, LARGEST_PAGE);
    const page = await fetchPage(conversationId, nextCursor, limit);
    messages = [...page.messages, ...messages];
    nextCursor = page.nextCursor ?? undefined;
  } while (nextCursor && messages.length < count);
  return { messages, nextCursor };
}

/** The answer to `run` as a message, until the stored one is known. */
export function answerOf({ id, start, text, notices, latestAt }: Run): Message {
  return {
    id: start.answerId,
    role: "assistant",
    content: text,
    notices,
    sources: [],
    status: "complete",
    runId: id,
    parentId: start.messageId,
    variants: [start.answerId],
    attachments: [],
    createdAt: latestAt,
  };
}

/** The stored messages of the chosen branch, from some point to its end. */
export class Transcript {
  readonly messages = signal<Message[] | null>(null);
  /** The cursor of the page before the first message. */
  readonly earlier = signal<string | null>(null);

  constructor(private readonly conversationId: string) {}

  /** Takes the branch's last page, and keeps the earlier messages that it joins on to. */
  takeEnd({ messages, nextCursor }: Api["MessageList"]) {
    const known = this.list();
    const joint = nextCursor ? known.findIndex(({ id }) => id === nextCursor) : -1;
    // An unchanged message keeps its object, so that it is not drawn again.
    const same = (message: Message) =>
      known.find((old) => old.id === message.id && JSON.stringify(old) === JSON.stringify(message));
    batch(() => {
      this.messages.value = [...known.slice(0, joint + 1), ...messages.map((m) => same(m) ?? m)];
      if (joint < 0) this.earlier.value = nextCursor ?? null;
    });
  }

  /** Reads again all that is loaded, since a pair may have been deleted anywhere in it. */
  async refresh() {
    const before = this.messages.peek();
    const page = await fetchLast(this.conversationId, Math.max(before?.length ?? 0, PAGE));
    // An event that came meanwhile may be newer than the page.
    if (this.messages.peek() === before) this.takeEnd(page);
    else await this.refresh();
  }

  async loadEarlier() {
    const cursor = this.earlier.peek();
    if (!cursor) return;
    const { messages, nextCursor } = await fetchPage(this.conversationId, cursor);
    if (this.earlier.peek() !== cursor) return;
    batch(() => {
      this.messages.value = [...messages, ...this.list()];
      this.earlier.value = nextCursor ?? null;
    });
  }

  /** Loads back to a message, and changes to its branch if it is on another. */
  async reach(id: string) {
    if (await this.loadBackTo(id)) return;
    await this.chooseVariant(id);
    await this.loadBackTo(id);
  }

  private async loadBackTo(id: string): Promise<boolean> {
    const found = () => this.list().some((message) => message.id === id);
    while (!found() && this.earlier.peek()) await this.loadEarlier();
    return found();
  }

  async fetchWhole(id: string) {
    const { message } = await api<Api["MessageResponse"]>(...this.about(id));
    this.messages.value = this.list().map((old) => (old.id === id ? message : old));
  }

  async chooseVariant(id: string) {
    this.takeEnd(await api<Api["MessageList"]>(...this.about(id, "PATCH")));
  }

  async deletePair(question: Message) {
    await api(...this.about(question.id, "DELETE"));
    // It goes at once, even if the refresh fails.
    this.messages.value = this.list().filter(
      ({ id, parentId, role }) =>
        id !== question.id && !(role === "assistant" && parentId === question.id),
    );
    await this.refresh();
  }

  /** Ends the branch with a run's question. Says whether the result is sure to be what is stored. */
  takeQuestion(start: EventOf<"run_started">): boolean {
    const known = this.list();
    const asked = known.findIndex(({ id }) => id === start.messageId);
    if (asked >= 0) {
      this.messages.value = known.slice(0, asked + 1);
      return asked === known.length - 1;
    }
    const parent = known.findIndex(({ id }) => id === start.parentId);
    const before = parent < 0 && start.parentId ? known : known.slice(0, parent + 1);
    const question: Message = {
      id: start.messageId,
      role: "user",
      content: start.text,
      sources: [],
      status: "complete",
      parentId: start.parentId,
      variants: [start.messageId],
      attachments: start.attachments,
      createdAt: start.at ?? 0,
    };
    this.messages.value = [...before, question];
    return !start.truncated && known.at(-1)?.id === (start.parentId ?? undefined);
  }

  takeAnswer(answer: Message) {
    this.messages.value = [...this.list().filter(({ id }) => id !== answer.id), answer];
  }

  lastId(): string | undefined {
    return this.list().at(-1)?.id;
  }

  private list(): Message[] {
    return this.messages.peek() ?? [];
  }

  private about(id: string, method?: "PATCH" | "DELETE") {
    return [`/messages/${id}`, { method, query: { conversationId: this.conversationId } }] as const;
  }
}
