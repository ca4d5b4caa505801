import type { ComponentChildren } from "preact";
import { t } from "../i18n";
import type { ListPage, PagedList } from "../state/list";
import { Loaded } from "./Loaded";
import { Trouble } from "./Trouble";

interface Props<Item, Page extends ListPage> {
  list: PagedList<Item, Page>;
  empty: string;
  children: (items: Item[]) => ComponentChildren;
}

export function Paged<Item, Page extends ListPage>({ list, empty, children }: Props<Item, Page>) {
  const [value, problem] = [list.items.value, list.problem.value];
  const cursor = list.lastPage.value?.nextCursor;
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
