import { useState } from "preact/hooks";
import type { Api, Conversation } from "../api/types";
import { deleteWithDraft } from "../chat/deletion";
import { draftOf } from "../chat/draft";
import { t } from "../i18n";
import { report } from "../state/alerts";
import {
  conversations,
  EXTENSIONS,
  exportConversation,
  renameConversation,
} from "../state/conversations";
import { conversationPath } from "../state/route";
import { confirmFirst } from "../ui/Confirm";
import { Link } from "../ui/Link";
import { Menu } from "../ui/Menu";
import { Paged } from "../ui/Paged";
import { Prompt } from "../ui/Prompt";

const WEEK = 7 * 24 * 3_600_000;

function age({ updatedAt }: Conversation) {
  const midnight = new Date().setHours(0, 0, 0, 0);
  if (updatedAt >= midnight) return "today";
  return updatedAt >= midnight - WEEK ? "week" : "older";
}

export function ConversationList() {
  const words = t().shell;
  return (
    <Paged list={conversations} empty={words.none}>
      {(items) =>
        Object.entries(words.ages).map(([name, heading]) => {
          const group = items.filter((item) => age(item) === name);
          group.sort((a, b) => b.updatedAt - a.updatedAt);
          return (
            group.length > 0 && (
              <div key={name}>
                <h2>{heading}</h2>
                <ul>
                  {group.map((item) => (
                    <Row key={item.id} conversation={item} />
                  ))}
                </ul>
              </div>
            )
          );
        })
      }
    </Paged>
  );
}

function Row({ conversation }: { conversation: Conversation }) {
  const words = t().shell;
  const { id, title } = conversation;
  const [renaming, setRenaming] = useState(false);
  const items = [
    { label: words.rename, choose: () => setRenaming(true) },
    ...(Object.keys(EXTENSIONS) as Api["ExportFormat"][]).map((format) => ({
      label: words.exportAs(words.formats[format]),
      choose: () => exportConversation(conversation, format).catch(report),
    })),
    {
      label: t().delete,
      choose: () =>
        confirmFirst({
          title: words.confirmDelete,
          detail: (draftOf(id).isEmpty() ? words.deleteDetail : words.deleteWithDraft)(title),
          act: () => deleteWithDraft(id),
        }),
    },
  ];
  return (
    <li class="conversation">
      <Link to={conversationPath(id)} class="side-link">
        <bdi class="clipped">{title}</bdi>
      </Link>
      <Menu label={t().labelled(words.actions, title)} items={items} />
      {renaming && (
        <Prompt
          title={words.rename}
          label={words.title}
          value={title}
          save={(next) => renameConversation(id, next)}
          close={() => setRenaming(false)}
        />
      )}
    </li>
  );
}
