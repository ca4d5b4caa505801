import { api } from "../api/http";
import type { Api } from "../api/types";
import { byId, PagedList } from "../state/list";

export const memories = new PagedList(
  "/memories",
  (page: Api["MemoryList"]) => page.memories,
  byId,
);

export async function addMemory(text: string) {
  await api("/memories", { method: "POST", body: { text } });
  await memories.load();
}

export async function changeMemory(id: string, body: Api["MemoryChange"]) {
  const changed = await api<Api["MemoryResponse"]>(`/memories/${id}`, { method: "PUT", body });
  memories.put(changed.memory);
}

/** Gives the ids with which the deletion can be undone. */
export async function deleteMemories(ids: string[]): Promise<string[]> {
  const deleted = await api<Api["MemoryIds"]>("/memories/delete", {
    method: "POST",
    body: { ids },
  });
  memories.drop(...ids);
  return deleted.ids;
}

export async function restoreMemories(ids: string[]) {
  await api("/memories/restore", { method: "POST", body: { ids } });
  await memories.load();
}

export async function setLearning(autoMemoryEnabled: boolean) {
  const body = { autoMemoryEnabled };
  const saved = await api<Api["MemorySettings"]>("/memories/settings", { method: "PUT", body });
  const page = memories.lastPage.peek();
  memories.lastPage.value = page && { ...page, ...saved };
}
