import { signal } from "@preact/signals";
import { useEffect, useState } from "preact/hooks";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { facts, moment } from "../i18n/format";
import { byId, PagedList, useList } from "../state/list";
import { IconButton } from "../ui/Button";
import { Paged } from "../ui/Paged";
import { Select } from "../ui/Select";
import { Table } from "../ui/Table";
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
  const columns = [t().usage.time, words.roles.user, words.action, words.address, words.detail];
  const row = (entry: Api["AuditEntry"]) => [
    moment(entry.createdAt),
    nameOf(entry),
    words.actions[entry.action],
    entry.address,
    <p key="detail" class="entry">
      {facts(entry.target !== entry.userId && entry.target, entry.detail)}
    </p>,
  ];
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
          <Table bare title={words.parts.audit} columns={columns} rows={items.map(row)} />
        )}
      </Paged>
    </>
  );
}
