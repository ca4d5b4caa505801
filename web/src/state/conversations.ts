import { download } from "../api/files";
import { api, Failure, type Options } from "../api/http";
import type { Api, Conversation } from "../api/types";
import { t } from "../i18n";
import { byId, PagedList } from "./list";
import { pause } from "./pause";

export const conversations = new PagedList(
  "/conversations",
  (page: Api["ConversationList"]) => page.conversations,
  byId,
);

export const EXTENSIONS: Record<Api["ExportFormat"], string> = {
  markdown: "md",
  txt: "txt",
  html: "html",
  json: "json",
};
const TITLE_WAITS = [500, 1_500, 4_000, 10_000];

async function call(path: string, options?: Options): Promise<Conversation> {
  const { conversation } = await api<Api["ConversationResponse"]>(`/conversations${path}`, options);
  conversations.put(conversation);
  return conversation;
}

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

/** The title is written in the background after the first answer, and no event announces it. */
export async function awaitTitle(id: string) {
  const provisional = (await fetchConversation(id)).title;
  for (const wait of TITLE_WAITS) {
    await pause(wait);
    if (conversations.find(id)?.title !== provisional) return;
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
    await conversations.delete(id);
    throw error;
  }
  return fetchConversation(id);
}
