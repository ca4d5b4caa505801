import { signal } from "@preact/signals";
import { api, Failure, lapsed, type Options, token } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { path } from "./route";
import { forget, onChangeElsewhere, stored } from "./storage";

export const service = signal<Api["Discovery"] | null>(null);
export const me = signal<Api["Me"] | null>(null);
/** Only a first visit becomes a guest's unasked, or signing out would sign straight in again. */
const returning = stored("returning", false);

/** The addresses that show the way in, even to someone who has a session. */
export const GATES = ["/login", "/signup", "/join", "/sso"];

/** Where an invite waits while the browser is at the single sign-on provider. */
const INVITE = "consort.invite";

export function offers(way: Api["SignIn"]): boolean {
  return service.value?.signIn.includes(way) ?? false;
}

export function isSignedIn(): boolean {
  return me.value !== null && !lapsed.value;
}

export function isGuest(): boolean {
  return isSignedIn() && me.value?.kind === "guest";
}

/** The admin token acts as a user who cannot be deleted, disabled or demoted. */
export function isAdminToken(userId = me.value?.userId): boolean {
  return userId === "admin";
}

export function isAdmin(): boolean {
  return me.value?.role === "admin";
}

export async function startSession() {
  const discover = async () => {
    await refreshService();
    if (token.peek() || returning.peek() || !offers("guest") || GATES.includes(path.peek())) return;
    keep(await guestToken());
    await refreshMe();
  };
  try {
    await Promise.all([token.peek() && refreshMe(), discover()]);
  } catch (error) {
    if (!lapsed.peek()) throw error;
  }
}

export async function refreshService() {
  service.value = await api<Api["Discovery"]>("");
}

export async function refreshMe() {
  me.value = await api<Api["Me"]>("/me");
}

export async function saveInstructions(instructions: string) {
  me.value = await api<Api["Me"]>("/me", { method: "PATCH", body: { instructions } });
}

export async function signInAsGuest() {
  become(await guestToken());
}

export async function signInWithKey(key: string) {
  // `fetch` would throw on such a header, which reads as a lost connection.
  if (!/^[ -~]+$/.test(key)) throw new Failure(t().problems.notAKey);
  await api("/me", { bearer: key });
  become(key);
}

export function logIn(body: Api["Credentials"]) {
  return enter("/login", { method: "POST", body });
}

export function signUp(body: Api["SignUp"]) {
  return enter("/signup", { method: "POST", body });
}

export function startSso(invite: string) {
  sessionStorage.setItem(INVITE, invite);
  location.assign("/api/sso/start");
}

/** Takes what the provider sent back, which the server has put after the address's `#`. */
export function finishSso(returned: string) {
  const query = {
    ...Object.fromEntries(new URLSearchParams(returned)),
    invite: sessionStorage.getItem(INVITE) || null,
  };
  sessionStorage.removeItem(INVITE);
  return enter("/sso/callback", { query });
}

export async function signOut(everywhere = false) {
  await api("/session", { method: "DELETE", query: { everywhere } });
  leave();
}

export async function deleteAccount() {
  await api("/account", { method: "DELETE" });
  leave();
}

/** The present token goes too, so that a guest keeps their data. */
async function enter(route: string, options: Options) {
  const bearer = isSignedIn() ? token.peek() : null;
  const session = await api<Api["Session"]>(route, { ...options, bearer });
  // Someone who followed a link while signed out still wants to get there.
  become(session.token, GATES.includes(path.peek()) ? "/" : path.peek());
}

function leave() {
  forget("draft");
  become(null);
}

async function guestToken(): Promise<string> {
  return (await api<Api["Session"]>("/session", { method: "POST", bearer: null })).token;
}

function keep(next: string | null) {
  returning.value = true;
  token.value = next;
}

/** A new page is the sure way to hold nothing of the last user. */
function become(next: string | null, to = "/") {
  keep(next);
  location.replace(location.origin + to);
}

onChangeElsewhere("token", () => location.reload());
