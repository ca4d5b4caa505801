import { load, save, userEntry } from "./storage";

/** A guest with much data is moved into their account in the background, in about a minute. */
const LONGEST_MOVE = 120_000;
const CHECK_EVERY = 10_000;

function entry(userId: string): string {
  return userEntry("guestMove", userId, "until");
}

export function noteGuestMove(userId: string) {
  save(entry(userId), Date.now() + LONGEST_MOVE);
}

/** Calls `refresh` while more may arrive, since nothing announces it. Gives the way to stop. */
export function duringGuestMove(userId: string, refresh: () => void): () => void {
  const until = load(entry(userId), 0);
  if (Date.now() > until) {
    save(entry(userId), null);
    return () => {};
  }
  const timer = setInterval(() => {
    refresh();
    if (Date.now() > until) clearInterval(timer);
  }, CHECK_EVERY);
  return () => clearInterval(timer);
}
