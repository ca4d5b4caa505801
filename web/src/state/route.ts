import { computed, signal } from "@preact/signals";

export const path = signal(location.pathname);
/** Counts moves, those to the page already shown included. */
export const visits = signal(0);
export const conversationId = computed(() => /^\/c\/([\w-]+)$/.exec(path.value)?.[1]);

export function conversationPath(id: string, messageId?: string | null): string {
  return messageId ? `/c/${id}#${messageId}` : `/c/${id}`;
}

/** With `replace`, Back does not return to the present address. */
export function navigate(to: string, { replace = false } = {}) {
  if (replace) history.replaceState(null, "", to);
  else if (to !== path.peek()) history.pushState(null, "", to);
  path.value = location.pathname;
  visits.value++;
}

addEventListener("popstate", () => {
  path.value = location.pathname;
});
