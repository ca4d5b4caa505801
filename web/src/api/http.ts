import { signal } from "@preact/signals";
import { t } from "../i18n";
import { stored } from "../state/storage";
import type { Api, Problem } from "./types";

export const token = stored<string | null>("token", null);
/** True once the server stops taking the token. */
export const lapsed = signal(false);

export class Failure extends Error {
  readonly fix: Problem["fix"];
  readonly code?: Api["ErrorCode"];
  /** Seconds until a retry may succeed. */
  readonly retryAfter?: number | null;

  constructor(
    problem: Problem & Partial<Api["Problem"]>,
    readonly status = 0,
  ) {
    super(problem.message);
    this.fix = problem.fix;
    this.code = problem.code;
    this.retryAfter = problem.retryAfter;
  }
}

export function problemOf(error: unknown): Problem {
  return error instanceof Error ? error : { message: String(error) };
}

export function isMissing(error: unknown): boolean {
  return error instanceof Failure && error.status === 404;
}

export interface Options {
  method?: "POST" | "PUT" | "PATCH" | "DELETE";
  query?: Record<string, string | number | boolean | null | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** A failing status whose body is the answer all the same. */
  tolerate?: number;
  /** For signing in: the token to send, if any. A 401 then does not mean that the session is over. */
  bearer?: string | null;
}

export function authorization(bearer = token.peek()): Record<string, string> {
  return bearer ? { authorization: `Bearer ${bearer}` } : {};
}

/** Sends a request under `/api`, and throws a `Failure` unless it succeeds. */
export async function request(path: string, options: Options = {}): Promise<Response> {
  const url = new URL(`/api${path}`, location.origin);
  for (const [name, value] of Object.entries(options.query ?? {})) {
    if (value != null) url.searchParams.set(name, String(value));
  }
  const response = await fetch(url, {
    method: options.method,
    signal: options.signal,
    body: JSON.stringify(options.body),
    headers: {
      accept: "application/json",
      ...(options.body === undefined ? {} : { "content-type": "application/json" }),
      ...authorization(options.bearer),
      ...options.headers,
    },
  }).catch(() => {
    throw new Failure(t().problems.unreachable);
  });
  if (!response.ok && response.status !== options.tolerate) {
    throw refusal(response.status, await response.text(), options.bearer === undefined);
  }
  return response;
}

export async function api<Reply>(path: string, options?: Options): Promise<Reply> {
  return (await request(path, options)).json();
}

export function refusal(status: number, body: string, inSession = true): Failure {
  let problem: Problem | undefined;
  try {
    problem = (JSON.parse(body) as Partial<Api["ErrorResponse"]>).error;
  } catch {
    // A proxy or the file store answered, in a format of its own.
  }
  if (status === 401 && inSession && token.peek()) lapsed.value = true;
  return new Failure(problem?.message ? problem : t().problems.status(status), status);
}
