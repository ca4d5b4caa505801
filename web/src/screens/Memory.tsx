import { useEffect, useState } from "preact/hooks";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { number } from "../i18n/format";
import { MemoryRow } from "../memory/MemoryRow";
import {
  addMemory,
  deleteMemories,
  memories,
  restoreMemories,
  setLearning,
} from "../memory/memories";
import { report } from "../state/alerts";
import { AddButton } from "../ui/Button";
import { useExclusive } from "../ui/exclusive";
import { Page } from "../ui/Page";
import { Paged } from "../ui/Paged";
import { Prompt } from "../ui/Prompt";
import { SearchBox } from "../ui/SearchBox";
import { Select } from "../ui/Select";
import { useSettled } from "../ui/settled";

/** The default `maxMemories`, so that Select all usually means all. */
const PAGE = 500;

export function Memory() {
  const words = t().memory;
  const [adding, setAdding] = useState(false);
  const [typed, setTyped] = useState("");
  const [sort, setSort] = useState<keyof typeof words.sorts>("newest");
  const [view, setView] = useState<keyof typeof words.views>("current");
  const [undoable, setUndoable] = useState<string[]>([]);
  const query = useSettled(typed);
  useEffect(() => {
    void memories.filter({
      query: query || undefined,
      // With no order given, a search puts its best match first.
      sort: sort === "newest" ? undefined : sort,
      status: view === "current" ? undefined : view,
      limit: PAGE,
    });
  }, [query, sort, view]);
  const remove = (ids: string[]) => deleteMemories(ids).then(setUndoable, report);
  const undo = useExclusive(() => restoreMemories(undoable).then(() => setUndoable([])));
  const action = <AddButton label={words.add} onClick={() => setAdding(true)} />;
  return (
    <Page title={words.title} introduction={words.introduction} action={action}>
      <Learning />
      <div class="search">
        <SearchBox label={words.search} value={typed} onText={setTyped} />
        <Select compact label={words.sort} value={sort} options={words.sorts} onChange={setSort} />
        <Select compact label={words.view} value={view} options={words.views} onChange={setView} />
      </div>
      <Paged list={memories} empty={query ? words.noMatch : words.none[view]}>
        {(items) => <List key={view} items={items} deleted={view === "deleted"} remove={remove} />}
      </Paged>
      {undoable.length > 0 && (
        <p class="undo" role="status">
          {words.deleted(number(undoable.length))}
          <button type="button" class="button" onClick={undo}>
            {words.undo}
          </button>
        </p>
      )}
      {adding && (
        <Prompt
          title={words.add}
          label={words.text}
          save={addMemory}
          close={() => setAdding(false)}
        />
      )}
    </Page>
  );
}

function Learning() {
  const words = t().memory;
  const enabled = memories.lastPage.value?.autoMemoryEnabled;
  return (
    <label class="card setting">
      <span>
        <strong>{words.automatic}</strong>
        <span class="quiet">{words.automaticHint}</span>
      </span>
      <button
        type="button"
        class="switch"
        role="switch"
        aria-checked={!!enabled}
        disabled={enabled === undefined}
        onClick={() => setLearning(!enabled).catch(report)}
      />
    </label>
  );
}

interface ListProps {
  items: Api["Memory"][];
  deleted: boolean;
  remove: (ids: string[]) => Promise<void>;
}

function List({ items, deleted, remove }: ListProps) {
  const words = t().memory;
  const [ticked, setTicked] = useState<string[]>([]);
  const shown = items.map(({ id }) => id);
  // What a search has hidden must not be deleted unseen.
  const selected = shown.filter((id) => ticked.includes(id));
  const act = useExclusive(async () => {
    await (deleted ? restoreMemories(selected).catch(report) : remove(selected));
    setTicked([]);
  });
  return (
    <div>
      <div class="selection">
        <label>
          <input
            type="checkbox"
            checked={selected.length === shown.length}
            indeterminate={selected.length > 0 && selected.length < shown.length}
            onChange={(event) => setTicked(event.currentTarget.checked ? shown : [])}
          />
          {words.selectAll}
        </label>
        {selected.length > 0 && (
          <button type="button" class="button" onClick={act}>
            {(deleted ? words.restoreSelected : words.deleteSelected)(number(selected.length))}
          </button>
        )}
      </div>
      <ul class="rows" aria-label={words.title}>
        {items.map((memory) => (
          <MemoryRow
            key={memory.id}
            memory={memory}
            selected={selected.includes(memory.id)}
            select={(on) =>
              setTicked(on ? [...selected, memory.id] : selected.filter((id) => id !== memory.id))
            }
            remove={() => remove([memory.id])}
          />
        ))}
      </ul>
    </div>
  );
}
