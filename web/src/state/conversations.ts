import { download } from "../api/files";
import { api, Failure, isMissing, type Options } from "../api/http";
import type { Api, Conversation } from "../api/types";
import { t } from "../i18n";
import { byId, PagedList } from "./list";
import { pause } from "./pause";
import { isSignedIn } from "./session";
import { onTabMessage, tellOtherTabs } from "./tabs";

/** A reply that was on its way must not put a deleted conversation back. */
const deleted = new Set<string>();
const deletionListeners: ((id: string) => void)[] = [];

export const conversations = new PagedList(
  "/conversations",
  (page: Api["ConversationList"]) => page.conversations.filter(({ id }) => !deleted.has(id)),
  byId,
);

export const EXTENSIONS: Record<Api["ExportFormat"], string> = {
  markdown: "md",
  txt: "txt",
  html: "html",
  json: "json",
};
const TITLE_WAITS = [500, 1_500, 4_000, 10_000, 20_000, 30_000];

let requests = 0;
/** For each conversation, the number of the request whose reply the list holds. */
const listedFrom = new Map<string, number>();

/** Puts the reply in the list, unless that of a later request came first. */
async function requestAndList(path: string, options?: Options) {
  const number = ++requests;
  const { conversation } = await api<Api["ConversationResponse"]>(`/conversations${path}`, options);
  const { id } = conversation;
  const outdated = deleted.has(id) || (!options?.method && number < (listedFrom.get(id) ?? 0));
  const changed =
    !outdated && JSON.stringify(conversations.find(id)) !== JSON.stringify(conversation);
  if (!outdated) {
    listedFrom.set(id, number);
    conversations.put(conversation);
  }
  return { conversation, changed };
}

async function call(path: string, options?: Options): Promise<Conversation> {
  const { conversation, changed } = await requestAndList(path, options);
  if (changed) tellOtherTabs({ type: "conversationChanged", id: conversation.id });
  return conversation;
}

export function onConversationDeleted(react: (id: string) => void) {
  deletionListeners.push(react);
}

/** Takes in that a conversation is gone, whoever deleted it. */
export function markDeleted(id: string) {
  if (deleted.has(id)) return;
  deleted.add(id);
  conversations.drop(id);
  tellOtherTabs({ type: "conversationDeleted", id });
  for (const react of deletionListeners) react(id);
}

export async function deleteConversation(id: string) {
  try {
    await api(`/conversations/${id}`, { method: "DELETE" });
  } catch (error) {
    if (!isMissing(error)) throw error;
  }
  markDeleted(id);
}

onTabMessage("conversationDeleted", ({ id }) => markDeleted(id));
onTabMessage("conversationChanged", ({ id }) => {
  // If this fails, the list is read again when the tab is next shown.
  if (isSignedIn() && !deleted.has(id)) requestAndList(`/${id}`).catch(() => {});
});

export function createConversation(title?: string) {
  return call("", { method: "POST", body: { title } });
}

export function fetchConversation(id: string) {
  return call(`/${id}`);
}

export function renameConversation(id: string, title: string) {
  return call(`/${id}`, { method: "PATCH", body: { title } });
}

/** With `null`, the conversation goes back to the usual model. */
export function chooseModel(id: string, model: string | null) {
  return call(`/${id}`, { method: "PATCH", body: { model: model ?? "" } });
}

/** For a conversation that was left before its title was written: only its socket is told of that. */
export async function awaitTitle(id: string) {
  if (!isSignedIn() || deleted.has(id)) return;
  const provisional = (await fetchConversation(id)).title;
  for (const wait of TITLE_WAITS) {
    await pause(wait);
    if (!isSignedIn() || conversations.find(id)?.title !== provisional) return;
    await fetchConversation(id);
  }
}

export function exportConversation({ id, title }: Conversation, format: Api["ExportFormat"]) {
  const query = { conversationId: id, format };
  return download("/export", `${title}.${EXTENSIONS[format]}`, { query });
}

/** Makes a new conversation from a JSON export. */
export async function importConversation(file: File): Promise<Conversation> {
  const exported: { conversation?: Conversation; messages?: unknown } | null = await new Response(
    file,
  )
    .json()
    .catch(() => null);
  if (!Array.isArray(exported?.messages)) throw new Failure(t().problems.notAnExport);
  const { id } = await createConversation(exported.conversation?.title);
  try {
    const body = { conversationId: id, messages: exported.messages };
    await api("/messages", { method: "PUT", body });
  } catch (error) {
    await deleteConversation(id);
    throw error;
  }
  return fetchConversation(id);
}
