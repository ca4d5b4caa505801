import { signal } from "@preact/signals";
import { api, problemOf } from "../api/http";
import type { Problem } from "../api/types";

/** One of the API's paged lists, as far as it has been read. */
export class PagedList<Plural extends string, Item extends { id: string }> {
  readonly items = signal<Item[] | null>(null);
  readonly cursor = signal<string | null>(null);
  readonly problem = signal<Problem | null>(null);

  constructor(private readonly plural: Plural) {}

  /** Reads from the start, or adds the page at `cursor`. */
  async load(cursor?: string | null) {
    try {
      const before = this.items.peek();
      const page = await api<Record<Plural, Item[]> & { nextCursor?: string | null }>(
        `/${this.plural}`,
        { query: { cursor } },
      );
      const now = this.items.peek() ?? [];
      // What changed here while the page was on its way is newer than the page.
      const kept = cursor ? now : now.filter((item) => !before?.includes(item));
      const known = new Set(kept.map(({ id }) => id));
      this.items.value = [...kept, ...page[this.plural].filter(({ id }) => !known.has(id))];
      this.cursor.value = page.nextCursor ?? null;
      this.problem.value = null;
    } catch (error) {
      this.problem.value = problemOf(error);
    }
  }

  find(id: string | undefined): Item | undefined {
    return this.items.value?.find((item) => item.id === id);
  }

  put(item: Item) {
    const items = this.items.peek() ?? [];
    const at = items.findIndex(({ id }) => id === item.id);
    this.items.value = at < 0 ? [item, ...items] : items.with(at, item);
  }

  drop(id: string) {
    this.items.value = this.items.peek()?.filter((item) => item.id !== id) ?? null;
  }

  async delete(id: string) {
    await api(`/${this.plural}/${id}`, { method: "DELETE" });
    this.drop(id);
  }
}
