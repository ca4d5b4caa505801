/** What a tab tells the browser's other tabs. It names things and holds no content. */
export type TabMessage =
  | { type: "conversationChanged"; id: string }
  | { type: "conversationDeleted"; id: string }
  | { type: "webSearchChosen"; id: string; web: "auto" | "on" | "off" };

const channel = new BroadcastChannel("consort");

export function tellOtherTabs(message: TabMessage) {
  channel.postMessage(message);
}

export function onTabMessage<Type extends TabMessage["type"]>(
  type: Type,
  react: (message: Extract<TabMessage, { type: Type }>) => void,
) {
  channel.addEventListener("message", ({ data }) => data.type === type && react(data));
}

/** Calls `react` whenever the tab may have missed something. Gives the way to stop. */
export function onWake(react: () => void): () => void {
  const listening = new AbortController();
  const wake = () => document.hidden || react();
  addEventListener("online", wake, { signal: listening.signal });
  document.addEventListener("visibilitychange", wake, { signal: listening.signal });
  return () => listening.abort();
}
