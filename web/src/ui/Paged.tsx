import type { ComponentChildren } from "preact";
import { t } from "../i18n";
import type { PagedList } from "../state/list";
import { Loaded } from "./Loaded";
import { Trouble } from "./Trouble";

interface Props<Item extends { id: string }> {
  list: PagedList<string, Item>;
  empty: string;
  children: (items: Item[]) => ComponentChildren;
}

export function Paged<Item extends { id: string }>({ list, empty, children }: Props<Item>) {
  const [value, problem, cursor] = [list.items.value, list.problem.value, list.cursor.value];
  const retry = () => list.load();
  return (
    <Loaded loading={{ value, problem, retry }}>
      {(items) => (
        <>
          {items.length > 0 ? children(items) : <p class="empty">{empty}</p>}
          {problem && <Trouble problem={problem} retry={retry} />}
          {cursor && (
            <button type="button" class="button" onClick={() => list.load(cursor)}>
              {t().showMore}
            </button>
          )}
        </>
      )}
    </Loaded>
  );
}
