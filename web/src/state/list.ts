import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import { api, type Options, problemOf } from "../api/http";
import type { Problem } from "../api/types";

export interface ListPage {
  nextCursor?: string | null;
}

export function byId({ id }: { id: string }): string {
  return id;
}

/** One of the API's paged lists, as far as it has been read. */
export class PagedList<Item, Page extends ListPage> {
  readonly items = signal<Item[] | null>(null);
  readonly lastPage = signal<Page | null>(null);
  readonly problem = signal<Problem | null>(null);
  private query: Options["query"];

  constructor(
    private readonly path: string,
    private readonly itemsOf: (page: Page) => Item[],
    private readonly idOf: (item: Item) => string,
  ) {}

  /** Reads from the start, with other parameters from now on. */
  filter(query: Options["query"]) {
    this.query = query;
    return this.load();
  }

  /** Reads from the start, or adds the page at `cursor`. */
  async load(cursor?: string | null) {
    const { query } = this;
    try {
      const before = this.items.peek();
      let page = await api<Page>(this.path, { query: { ...query, cursor } });
      // A filter can leave a page empty, which does not mean that there is nothing to find.
      while (page.nextCursor && this.itemsOf(page).length === 0 && query === this.query) {
        page = await api<Page>(this.path, { query: { ...query, cursor: page.nextCursor } });
      }
      if (query !== this.query) return;
      const now = this.items.peek() ?? [];
      // What changed here while the page was on its way is newer than the page.
      const kept = cursor ? now : now.filter((item) => !before?.includes(item));
      const known = new Set(kept.map(this.idOf));
      const fresh = this.itemsOf(page).filter((item) => !known.has(this.idOf(item)));
      this.items.value = [...kept, ...fresh];
      this.lastPage.value = page;
      this.problem.value = null;
    } catch (error) {
      if (query === this.query) this.problem.value = problemOf(error);
    }
  }

  find(id: string | undefined): Item | undefined {
    return this.items.value?.find((item) => this.idOf(item) === id);
  }

  put(item: Item) {
    const items = this.items.peek() ?? [];
    const at = items.findIndex((other) => this.idOf(other) === this.idOf(item));
    this.items.value = at < 0 ? [item, ...items] : items.with(at, item);
  }

  drop(...ids: string[]) {
    this.items.value = this.items.peek()?.filter((item) => !ids.includes(this.idOf(item))) ?? null;
  }

  async delete(id: string) {
    await api(`${this.path}/${id}`, { method: "DELETE" });
    this.drop(id);
  }
}

/** A list that lasts as long as its component, and is read again whenever `query` changes. */
export function useList<Item, Page extends ListPage>(
  make: () => PagedList<Item, Page>,
  query?: Options["query"],
) {
  const [list] = useState(make);
  useEffect(() => void list.filter(query), [JSON.stringify(query)]);
  return list;
}
