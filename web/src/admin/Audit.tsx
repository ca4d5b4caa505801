import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { facts, moment } from "../i18n/format";
import { byId, PagedList, useList } from "../state/list";
import { IconButton } from "../ui/Button";
import { Paged } from "../ui/Paged";
import { Select } from "../ui/Select";
import { nameOf } from "./people";

/** The one user whose entries are shown. */
export const audited = signal<Api["User"] | null>(null);

function showEveryone() {
  audited.value = null;
}

export function Audit() {
  const words = t().admin;
  const [action, setAction] = useState<Api["AuditAction"] | "">("");
  const user = audited.value;
  const entries = useList(
    () => new PagedList("/admin/audit", (page: Api["AuditList"]) => page.entries, byId),
    { action: action || undefined, userId: user?.userId },
  );
  useEffect(() => showEveryone, []);
  const actions = { "": words.everything, ...words.actions };
  return (
    <>
      <div class="search">
        <Select
          compact
          label={words.action}
          value={action}
          options={actions}
          onChange={setAction}
        />
        {user && (
          <p class="chip">
            <bdi class="clipped">{nameOf(user)}</bdi>
            <IconButton icon="close" label={words.everyone} onClick={showEveryone} />
          </p>
        )}
      </div>
      <Paged list={entries} empty={words.noEntries}>
        {(items) => (
          <ul class="rows" aria-label={words.parts.audit}>
            {items.map((entry) => (
              <Entry key={entry.id} entry={entry} />
            ))}
          </ul>
        )}
      </Paged>
    </>
  );
}

function Entry({ entry }: { entry: Api["AuditEntry"] }) {
  const { action, userId, address, target, detail, createdAt } = entry;
  const about = facts(target !== userId && target, detail);
  return (
    <li>
      <div>
        <p class={action === "sign_in_failed" ? "row-text wrong" : "row-text"}>
          {t().admin.actions[action]}
        </p>
        <p class="quiet">{facts(nameOf(entry), moment(createdAt), address)}</p>
        {about && <p class="quiet identifiers">{about}</p>}
      </div>
    </li>
  );
}
