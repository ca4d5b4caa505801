import { type Transfer, upload } from "../api/files";
import { api, isMissing } from "../api/http";
import type { Api, LibraryDocument } from "../api/types";
import { byId, PagedList } from "../state/list";
import { pause } from "../state/pause";

export const documents = new PagedList(
  "/documents",
  (page: Api["DocumentList"]) => page.documents,
  byId,
);

const watched = new Set<string>();
const LONGEST_WAIT = 5_000;

export async function addDocument(
  file: File,
  transfer: Transfer,
  filing?: Api["Filing"],
): Promise<LibraryDocument> {
  const { document } = await upload<Api["DocumentResponse"]>("/documents", file, transfer, filing);
  take(document, filing?.replaces);
  return document;
}

/** A revision names the document that it replaces until it has done so. */
function take(document: LibraryDocument, replaces?: string | null) {
  documents.put(document);
  const replaced = !document.replaces && document.status !== "failed" && document.id !== replaces;
  if (replaces && replaced) documents.drop(replaces);
}

export function isBeingRead({ status, indexed }: LibraryDocument): boolean {
  return status !== "failed" && !(status === "ready" && indexed);
}

/** Ingestion has no events, so each unfinished document is polled, ever less often. */
async function watch(id: string) {
  watched.add(id);
  for (let wait = 200; ; wait = Math.min(wait * 1.5, LONGEST_WAIT)) {
    await pause(wait);
    const known = documents.find(id);
    if (!known || !isBeingRead(known)) break;
    try {
      const { document } = await api<Api["DocumentResponse"]>(`/documents/${id}`);
      if (documents.find(id)) take(document, known.replaces);
    } catch (error) {
      if (isMissing(error)) documents.drop(id);
    }
  }
  watched.delete(id);
}

documents.items.subscribe((items) => {
  for (const item of items ?? []) {
    if (isBeingRead(item) && !watched.has(item.id)) void watch(item.id);
  }
});
