import { batch, signal } from "@preact/signals";
import { api, Failure, lapsed, type Options, problemOf, token } from "../api/http";
import type { Api, Problem } from "../api/types";
import { t } from "../i18n";
import { noteGuestMove } from "./guestMove";
import { path } from "./route";
import { copyUserEntries, forgetTab, forgetUsers, onChangeElsewhere, stored } from "./storage";

export const service = signal<Api["Discovery"] | null>(null);
export const me = signal<Api["Me"] | null>(null);
/** Set once this page's user has gone. A problem says what the server could not be made to do. */
export const departure = signal<{ problem?: Problem } | null>(null);
/** Only a first visit becomes a guest's unasked, or signing out would sign straight in again. */
const returning = stored("returning", false);

/** The addresses that show the way in, even to someone who has a session. */
export const GATES = ["/login", "/signup", "/join", "/sso"];

// These wait in the tab while the browser is at the single sign-on provider.
const INVITE = "consort.invite";
const RETURN_TO = "consort.returnTo";

const SIGN_OUT_TIMEOUT = 8_000;

export function offers(way: Api["SignIn"]): boolean {
  return service.value?.signIn.includes(way) ?? false;
}

export function isSignedIn(): boolean {
  return me.value !== null && !lapsed.value;
}

export function isGuest(): boolean {
  return isSignedIn() && me.value?.kind === "guest";
}

/** The admin token acts as a user who has no sessions, and cannot be deleted, disabled or demoted. */
export function isAdminToken(userId = me.value?.userId): boolean {
  return userId === "admin";
}

export function isAdmin(): boolean {
  return me.value?.role === "admin";
}

export async function startSession() {
  if (!token.peek()) forgetUsers();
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
  const user = await api<Api["Me"]>("/me");
  // The token may have changed in another tab while the reply was on its way.
  if (departure.peek()) return;
  // Drafts outlast a lapsed session, but only for the user who wrote them.
  forgetUsers(user.userId);
  me.value = user;
}

export async function saveInstructions(instructions: string) {
  me.value = await api<Api["Me"]>("/me", { method: "PATCH", body: { instructions } });
}

export async function signInAsGuest() {
  become(await guestToken(), "/");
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
  // A second try, after a refusal, still leads to where the first began.
  if (path.peek() !== "/sso") sessionStorage.setItem(RETURN_TO, destination(location.hash));
  location.assign("/api/sso/start");
}

/** Takes what the provider sent back, which the server has put after the address's `#`. */
export function finishSso(returned: string) {
  const query = {
    ...Object.fromEntries(new URLSearchParams(returned)),
    invite: sessionStorage.getItem(INVITE) || null,
  };
  sessionStorage.removeItem(INVITE);
  return enter("/sso/callback", { query }, sessionStorage.getItem(RETURN_TO) ?? "/");
}

/** The browser forgets the user first, so that it does so whatever becomes of the request. */
export async function signOut(everywhere = false) {
  const bearer = token.peek();
  forgetUser();
  try {
    const signal = AbortSignal.timeout(SIGN_OUT_TIMEOUT);
    await api("/session", { method: "DELETE", query: { everywhere }, bearer, signal });
  } catch (error) {
    const alreadyEnded = error instanceof Failure && error.status === 401;
    if (everywhere || !alreadyEnded) {
      const words = everywhere ? t().problems.stillSignedIn : t().problems.sessionNotEnded;
      // A new page might not load now, and would lose this.
      departure.value = { problem: words(problemOf(error).message) };
      return;
    }
  }
  restart();
}

export async function deleteAccount() {
  await api("/account", { method: "DELETE" });
  forgetUser();
  restart();
}

/** The present token goes too, so that a guest keeps their data. */
async function enter(route: string, options: Options, to = destination()) {
  const bearer = isSignedIn() ? token.peek() : null;
  const guestId = isGuest() && me.peek()?.userId;
  const session = await api<Api["Session"]>(route, { ...options, bearer });
  if (guestId && guestId !== session.userId) {
    copyUserEntries(guestId, session.userId);
    noteGuestMove(session.userId);
  }
  become(session.token, to);
}

/** Someone who followed a link while signed out, or whose session lapsed, still wants to be there. */
function destination(hash = ""): string {
  return GATES.includes(path.peek()) ? "/" : path.peek() + hash;
}

function forgetUser() {
  depart();
  keep(null);
  forgetUsers();
}

/** From here on the page shows, saves and sends nothing of its user's. */
function depart() {
  batch(() => {
    departure.value = {};
    me.value = null;
  });
  forgetTab();
}

async function guestToken(): Promise<string> {
  return (await api<Api["Session"]>("/session", { method: "POST", bearer: null })).token;
}

function keep(next: string | null) {
  returning.value = true;
  token.value = next;
}

function become(next: string, to = destination()) {
  depart();
  keep(next);
  restart(to);
}

/** A new page is the sure way to hold nothing of the last user. */
export function restart(to = "/") {
  location.replace(location.origin + to);
}

onChangeElsewhere("token", () => {
  depart();
  location.reload();
});
