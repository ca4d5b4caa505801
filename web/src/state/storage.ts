import { type Signal, signal } from "@preact/signals";

const PREFIX = "consort.";

export function load<Value>(name: string, fallback: Value): Value {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + name) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** Saving `null` removes the entry. */
export function save(name: string, value: unknown) {
  try {
    if (value === null) localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch {
    // Where storage is full or forbidden, the value lasts as long as the page.
  }
}

/** The name of an entry that is one user's. Those of the browser itself have no dot. */
export function userEntry(group: string, userId: string, id: string): string {
  return `${group}.${userId}.${id}`;
}

function userEntries() {
  return keysOf(() => localStorage).flatMap((key) => {
    const name = key.slice(PREFIX.length);
    const [group = "", userId, id = ""] = name.split(".");
    return userId ? [{ name, group, userId, id }] : [];
  });
}

/** Removes every user's entries but those of `keptUserId`. */
export function forgetUsers(keptUserId?: string) {
  for (const { name, userId } of userEntries()) {
    if (userId !== keptUserId) save(name, null);
  }
}

export function copyUserEntries(fromUserId: string, toUserId: string) {
  for (const { name, group, userId, id } of userEntries()) {
    if (userId === fromUserId) save(userEntry(group, toUserId, id), load(name, null));
  }
}

/** Removes what this tab alone has kept. */
export function forgetTab() {
  for (const key of keysOf(() => sessionStorage)) sessionStorage.removeItem(key);
}

function keysOf(storage: () => Storage): string[] {
  try {
    return Object.keys(storage()).filter((key) => key.startsWith(PREFIX));
  } catch {
    // Where storage is forbidden, even naming it throws.
    return [];
  }
}

export function onChangeElsewhere(name: string, react: () => void) {
  let known = JSON.stringify(load(name, null));
  addEventListener("storage", ({ key }) => key === PREFIX + name && react());
  // A page that Back brings out of the browser's cache has heard no events meanwhile.
  addEventListener("pagehide", () => {
    known = JSON.stringify(load(name, null));
  });
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted && known !== JSON.stringify(load(name, null))) react();
  });
}

/** A signal that outlasts the page. */
export function stored<Value>(name: string, fallback: Value): Signal<Value> {
  const value = signal(load(name, fallback));
  value.subscribe((next) => save(name, next === fallback ? null : next));
  return value;
}
