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

export function forget(group: string) {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(`${PREFIX}${group}.`)) localStorage.removeItem(key);
  }
}

export function onChangeElsewhere(name: string, react: () => void) {
  addEventListener("storage", ({ key }) => key === PREFIX + name && react());
}

/** A signal that outlasts the page. */
export function stored<Value>(name: string, fallback: Value): Signal<Value> {
  const value = signal(load(name, fallback));
  value.subscribe((next) => save(name, next === fallback ? null : next));
  return value;
}
