import { useState } from "preact/hooks";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { date, facts, number } from "../i18n/format";
import { report } from "../state/alerts";
import { conversationPath } from "../state/route";
import { IconButton } from "../ui/Button";
import { useExclusive } from "../ui/exclusive";
import { Link } from "../ui/Link";
import { Prompt } from "../ui/Prompt";
import { changeMemory, restoreMemories } from "./memories";

interface Props {
  memory: Api["Memory"];
  selected: boolean;
  select: (selected: boolean) => void;
  remove: () => Promise<void>;
}

export function MemoryRow({ memory, selected, select, remove }: Props) {
  const words = t().memory;
  const { id, text, status, favorite, useCount, conversationId } = memory;
  const [editing, setEditing] = useState(false);
  const removeOnce = useExclusive(remove);
  const restore = useExclusive(() => restoreMemories([id]));
  const about = (action: string) => t().labelled(action, text);
  const source = words.sources[memory.source];
  return (
    <li>
      <input
        type="checkbox"
        aria-label={about(words.select)}
        checked={selected}
        onChange={(event) => select(event.currentTarget.checked)}
      />
      <div>
        <p class="row-text">
          <bdi>{text}</bdi>
        </p>
        <p class="quiet">
          {conversationId ? <Link to={conversationPath(conversationId)}>{source}</Link> : source}
          {t().separator}
          {facts(
            date(memory.updatedAt),
            useCount && words.used(number(useCount)),
            status === "stale" && words.stale,
          )}
        </p>
      </div>
      {(status === "active" || status === "stale") && (
        <>
          <IconButton
            icon="star"
            label={about(words.favourite)}
            aria-pressed={favorite}
            onClick={() => changeMemory(id, { favorite: !favorite }).catch(report)}
          />
          <IconButton icon="edit" label={about(t().chat.edit)} onClick={() => setEditing(true)} />
        </>
      )}
      {status === "deleted" ? (
        <IconButton icon="restore" label={about(words.restore)} onClick={restore} />
      ) : (
        <IconButton icon="delete" label={about(t().delete)} onClick={removeOnce} />
      )}
      {editing && (
        <Prompt
          title={words.edit}
          label={words.text}
          value={text}
          save={(next) => changeMemory(id, { text: next })}
          close={() => setEditing(false)}
        />
      )}
    </li>
  );
}
