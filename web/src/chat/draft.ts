import { computed, signal } from "@preact/signals";
import { type Transfer, upload } from "../api/files";
import { problemOf } from "../api/http";
import type { Api, Problem } from "../api/types";
import { addDocument, documents, isBeingRead } from "../documents/library";
import { chooseModel, createConversation } from "../state/conversations";
import { conversationPath, navigate } from "../state/route";
import { me } from "../state/session";
import { load, save, userEntry } from "../state/storage";
import { onTabMessage, tellOtherTabs } from "../state/tabs";
import { enqueue, isPending, moveUploads, removeUploads, uploadsOf } from "../uploads/queue";
import { openThread, type Thread } from "./thread";

const IMAGE = /^image\/(png|jpeg|gif|webp)$/;
const WEB_SEARCH = { auto: undefined, on: true, off: false };

export interface Attached {
  id: string;
  filename: string;
  kind: "image" | "document";
}

interface Content {
  text: string;
  files: Attached[];
  mode: Api["Mode"];
  web: keyof typeof WEB_SEARCH;
  /** A model that was picked before the conversation existed to be told. */
  model: string | null;
}

const BLANK: Content = { text: "", files: [], mode: "auto", web: "auto", model: null };
const drafts = new Map<string | undefined, Draft>();

/** The draft of a conversation, or with no id, of the next new one. */
export function draftOf(conversationId?: string): Draft {
  const draft = drafts.get(conversationId) ?? new Draft(conversationId);
  drafts.set(conversationId, draft);
  return draft;
}

export function openedDraft(conversationId: string): Draft | undefined {
  return drafts.get(conversationId);
}

/** Edits, regenerates or continues. The question keeps its options, but "Web: never" overrules them. */
export function askAgain(thread: Thread, chat: Api["Chat"]) {
  const forbidden = draftOf(thread.id).content.peek().web === "off";
  return thread.ask(forbidden ? { ...chat, webSearch: false } : chat);
}

// Otherwise another tab of the conversation would go on searching, and store its choice over this.
onTabMessage("webSearchChosen", ({ id, web }) => {
  const content = drafts.get(id)?.content;
  if (content) content.value = { ...content.peek(), web };
});

// All tabs store their new chat's draft in one entry, so another may have replaced this one's.
addEventListener("pagehide", () => drafts.get(undefined)?.keepWebOff());

/** A question being written. It is kept, across reloads, until the server has taken it. */
export class Draft {
  readonly content = signal(BLANK);
  readonly problem = signal<Problem | null>(null);
  private readonly sending = signal(false);
  /** The draft that took this one over, and gets the files that were on their way. */
  private successor?: Draft;
  readonly ready = computed(() => {
    const { text, files } = this.content.value;
    const unread = files.some(({ id }) => {
      const document = documents.find(id);
      return document && isBeingRead(document) && document.chunkCount === 0;
    });
    const waiting = unread || this.sending.value || uploadsOf(this).some(isPending);
    return !waiting && (text.trim() !== "" || files.some(({ kind }) => kind === "image"));
  });

  constructor(private conversationId?: string) {
    this.content.value = this.stored();
  }

  change(change: Partial<Content>) {
    const content = { ...this.content.peek(), ...change };
    this.content.value = content;
    this.store(JSON.stringify(content) === JSON.stringify(BLANK) ? null : content);
  }

  chooseWeb(web: Content["web"]) {
    this.change({ web });
    if (this.conversationId)
      tellOtherTabs({ type: "webSearchChosen", id: this.conversationId, web });
  }

  keepWebOff() {
    if (this.content.peek().web === "off") this.store({ ...this.stored(), web: "off" });
  }

  isEmpty(): boolean {
    const { text, files } = this.content.peek();
    return text.trim() === "" && files.length === 0 && uploadsOf(this).length === 0;
  }

  /** Adds what this holds to `other`. If either forbids a web search, the result does. */
  moveTo(other: Draft) {
    const { text, files, web } = this.content.peek();
    const before = other.content.peek().text;
    // Another tab may have moved the same text already.
    if (!before.endsWith(text)) other.change({ text: before ? `${before}\n\n${text}` : text });
    if (web === "off") other.change({ web });
    for (const file of files) other.include(file);
    moveUploads(this, other);
    this.successor = other;
  }

  discard() {
    removeUploads(uploadsOf(this));
    this.change(BLANK);
  }

  readonly attach = (files: File[]) => {
    this.problem.value = null;
    enqueue(this, files, (file, transfer) => this.add(file, transfer));
  };

  include(file: Attached) {
    const others = this.content.peek().files.filter(({ id }) => id !== file.id);
    this.change({ files: [...others, file] });
  }

  detach(file: Attached) {
    this.change({ files: this.content.peek().files.filter((other) => other !== file) });
  }

  async send() {
    this.sending.value = true;
    this.problem.value = null;
    await this.ask().catch(this.refused);
    this.sending.value = false;
  }

  readonly refused = (error: unknown) => {
    this.problem.value = problemOf(error);
  };

  private async add(file: File, transfer: Transfer) {
    const kind = IMAGE.test(file.type) ? "image" : "document";
    const { id, filename } =
      kind === "document"
        ? await addDocument(file, transfer)
        : (await upload<Api["AttachmentResponse"]>("/attachments", file, transfer)).attachment;
    (this.successor ?? this).include({ id, filename, kind });
  }

  private async ask() {
    const { text, files, mode, model } = this.content.peek();
    const thread = openThread(this.conversationId ?? (await this.startConversation()));
    if (model) {
      await chooseModel(thread.id, model);
      this.change({ model: null });
    }
    const ids = (wanted: Attached["kind"]) =>
      files.filter(({ kind }) => kind === wanted).map(({ id }) => id);
    await thread.ask({
      text,
      mode,
      webSearch: WEB_SEARCH[this.content.peek().web],
      attachments: ids("image"),
      documentIds: ids("document"),
    });
    // Whatever was added while the question was on its way begins the next one.
    const now = this.content.peek();
    this.change({
      text: now.text.startsWith(text) ? now.text.slice(text.length) : now.text,
      files: now.files.filter((file) => !files.includes(file)),
    });
  }

  private async startConversation(): Promise<string> {
    const { id } = await createConversation();
    this.store(null);
    drafts.delete(undefined);
    drafts.set(id, this);
    this.conversationId = id;
    this.change({});
    navigate(conversationPath(id));
    return id;
  }

  private stored(): Content {
    const key = this.key();
    return key ? { ...BLANK, ...load(key, {}) } : BLANK;
  }

  private store(content: Content | null) {
    const key = this.key();
    if (key) save(key, content);
  }

  /** There is none once the user has gone, so a late reply cannot store their draft again. */
  private key(): string | undefined {
    const userId = me.peek()?.userId;
    return userId && userEntry("draft", userId, this.conversationId ?? "new");
  }
}
