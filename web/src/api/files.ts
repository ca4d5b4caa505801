import { t } from "../i18n";
import { api, authorization, Failure, type Options, refusal, request } from "./http";
import type { Api } from "./types";

/** A larger body would not fit a Lambda request once it is encoded. */
const DIRECT_BYTES = 4_000_000;

/** How an upload is watched and cancelled. */
export interface Transfer {
  onProgress: (percent: number) => void;
  signal: AbortSignal;
}

export async function upload<Reply>(
  path: "/documents" | "/attachments",
  file: File,
  transfer: Transfer,
  filing: Api["Filing"] = {},
): Promise<Reply> {
  if (file.size <= DIRECT_BYTES) {
    return JSON.parse(await postForm(`/api${path}`, authorization(), filing, file, transfer));
  }
  const { signal } = transfer;
  const { url, fields, uploadId } = await api<Api["UploadForm"]>("/uploads", {
    method: "POST",
    body: { filename: file.name, size: file.size },
    signal,
  });
  await postForm(url, {}, fields, file, transfer);
  return api(path, { method: "POST", body: { uploadId, ...filing }, signal });
}

/** `fetch` cannot report an upload's progress. */
function postForm(
  url: string,
  headers: Record<string, string>,
  fields: Record<string, string | null>,
  file: File,
  { onProgress, signal }: Transfer,
): Promise<string> {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value != null) form.append(name, value);
  }
  form.append("file", file);
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const post = new XMLHttpRequest();
    post.open("POST", url);
    for (const [name, value] of Object.entries(headers)) post.setRequestHeader(name, value);
    post.upload.onprogress = ({ loaded, total }) => onProgress((100 * loaded) / (total || 1));
    post.onerror = () => reject(new Failure(t().problems.unreachable));
    post.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => post.abort());
    post.onload = () =>
      post.status < 300
        ? resolve(post.responseText)
        : reject(refusal(post.status, post.responseText));
    post.send(form);
  });
}

/** Saves a response as a file. A plain link could not carry the token. */
export async function download(path: string, filename: string, options?: Options) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path, options)).blob());
  link.download = filename;
  link.click();
  // Some browsers read the blob only after the user has chosen where to save it.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
