import { computed, effect, type Signal, signal } from "@preact/signals";
import type { Transfer } from "../api/files";
import { Failure, problemOf } from "../api/http";
import type { Problem } from "../api/types";
import { me } from "../state/session";

const AT_ONCE = 3;
/** For a rate limit that names no wait, such as a proxy's. */
const DEFAULT_WAIT_SECONDS = 5;

/** The owner of the Documents screen's uploads. Every other owner is a draft. */
export const LIBRARY = {};

type Status =
  | { state: "queued" }
  | { state: "sending"; controller: AbortController }
  | { state: "failed"; problem: Problem };

export interface Upload {
  readonly name: string;
  readonly send: (transfer: Transfer) => Promise<unknown>;
  readonly status: Signal<Status>;
  readonly percent: Signal<number>;
  /** Whose list shows it. */
  owner: object;
}

/** Every file that has not arrived. There is one queue because there is one rate limit. */
export const uploads = signal<Upload[]>([]);
/** True while the queue waits out the rate limit. */
export const rateLimited = signal(false);
let resumeTimer = 0;

export function uploadsOf(owner: object): Upload[] {
  return uploads.value.filter((upload) => upload.owner === owner);
}

export function isPending({ status }: Upload): boolean {
  return status.value.state !== "failed";
}

export function enqueue(
  owner: object,
  files: File[],
  send: (file: File, transfer: Transfer) => Promise<unknown>,
) {
  const added = files.map((file) => ({
    name: file.name,
    send: (transfer: Transfer) => send(file, transfer),
    status: signal<Status>({ state: "queued" }),
    percent: signal(0),
    owner,
  }));
  uploads.value = [...uploads.peek(), ...added];
  startNext();
}

export function retryUploads(failed: Upload[]) {
  for (const { status } of failed) status.value = { state: "queued" };
  startNext();
}

/** Cancels those that are pending, and dismisses those that failed. */
export function removeUploads(removed: Upload[]) {
  uploads.value = uploads.peek().filter((upload) => !removed.includes(upload));
  for (const upload of removed) {
    const status = upload.status.peek();
    if (status.state === "sending") status.controller.abort();
  }
}

export function moveUploads(from: object, to: object) {
  for (const upload of uploadsOf(from)) upload.owner = to;
  uploads.value = [...uploads.peek()];
}

function startNext() {
  if (rateLimited.peek()) return;
  const inState = (state: Status["state"]) =>
    uploads.peek().filter(({ status }) => status.peek().state === state);
  const free = AT_ONCE - inState("sending").length;
  // Someone is waiting to ask about an attachment, so it goes ahead of the library's files.
  const queued = inState("queued").sort(
    (a, b) => Number(a.owner === LIBRARY) - Number(b.owner === LIBRARY),
  );
  for (const upload of queued.slice(0, free)) void start(upload);
}

async function start(upload: Upload) {
  const controller = new AbortController();
  const onProgress = (percent: number) => {
    upload.percent.value = percent;
  };
  onProgress(0);
  upload.status.value = { state: "sending", controller };
  try {
    await upload.send({ onProgress, signal: controller.signal });
    removeUploads([upload]);
  } catch (error) {
    if (isRateLimit(error)) {
      upload.status.value = { state: "queued" };
      pauseFor(error.retryAfter ?? DEFAULT_WAIT_SECONDS);
    } else {
      upload.status.value = { state: "failed", problem: problemOf(error) };
    }
  }
  startNext();
}

/** A spent budget has the same status, but lasts until the next day. */
function isRateLimit(error: unknown): error is Failure {
  return error instanceof Failure && error.status === 429 && error.code !== "budget_exceeded";
}

function pauseFor(seconds: number) {
  rateLimited.value = true;
  clearTimeout(resumeTimer);
  const resume = () => {
    rateLimited.value = false;
    startNext();
  };
  resumeTimer = setTimeout(resume, Math.max(seconds, 1) * 1_000);
}

const anyPending = computed(() => uploads.value.some(isPending));

effect(() => {
  if (!anyPending.value) return;
  // The page of a user who has gone must not be kept open, nor send their files as the next user.
  if (!me.value) return removeUploads(uploads.peek());
  const warn = (event: Event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  return () => removeEventListener("beforeunload", warn);
});
