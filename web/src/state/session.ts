import { signal } from "@preact/signals";
import { api, authorization, Failure, lapsed, token } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { forget, onChangeElsewhere, stored } from "./storage";

export const service = signal<Api["Discovery"] | null>(null);
export const me = signal<Api["Me"] | null>(null);
/** Only a first visit becomes a guest's unasked, or signing out would sign straight in again. */
const returning = stored("returning", false);

export function takesGuests(): boolean {
  return service.value?.signIn.includes("guest") ?? false;
}

export function isAdmin(): boolean {
  return me.value?.role === "admin";
}

export async function startSession() {
  const discover = async () => {
    service.value = await api<Api["Discovery"]>("");
    if (token.peek() || returning.peek() || !takesGuests()) return;
    keep(await guestToken());
    await refreshMe();
  };
  try {
    await Promise.all([token.peek() && refreshMe(), discover()]);
  } catch (error) {
    if (!lapsed.peek()) throw error;
  }
}

export async function refreshMe() {
  me.value = await api<Api["Me"]>("/me");
}

export async function saveInstructions(instructions: string) {
  me.value = await api<Api["Me"]>("/me", { method: "PATCH", body: { instructions } });
}

export async function signInAsGuest() {
  token.value = null;
  become(await guestToken());
}

export async function signInWithKey(key: string) {
  // `fetch` would throw on such a header, which reads as a lost connection.
  if (!/^[ -~]+$/.test(key)) throw new Failure(t().problems.notAKey);
  await api("/me", { headers: authorization(key) });
  become(key);
}

export async function signOut() {
  await api("/session", { method: "DELETE" });
  forget("draft");
  become(null);
}

async function guestToken(): Promise<string> {
  return (await api<Api["Session"]>("/session", { method: "POST" })).token;
}

function keep(next: string | null) {
  returning.value = true;
  token.value = next;
}

/** A new page is the sure way to hold nothing of the last user. */
function become(next: string | null) {
  keep(next);
  location.assign("/");
}

onChangeElsewhere("token", () => location.reload());
