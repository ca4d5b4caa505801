import { useState } from "preact/hooks";
import { api } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { date, facts } from "../i18n/format";
import { byId, PagedList, useList } from "../state/list";
import { IconButton } from "../ui/Button";
import { useExclusive } from "../ui/exclusive";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { NUMERIC, requiredNumber } from "../ui/numbers";
import { Paged } from "../ui/Paged";
import { reveal } from "../ui/Secret";
import { Select } from "../ui/Select";

const PATH = "/admin/invites";
const DAYS = { whole: true, min: 1, max: 90 };

export function Invites() {
  const words = t().admin;
  const invites = useList(
    () => new PagedList(PATH, (page: Api["InviteList"]) => page.invites, byId),
  );
  const [role, setRole] = useState<Api["UserRole"]>("user");
  const create = async (field: (name: string) => string) => {
    const days = requiredNumber(field("days"), { label: words.inviteDays, ...DAYS });
    const body: Api["NewInvite"] = { note: field("note"), days, role };
    const { invite } = await api<Api["InviteResponse"]>(PATH, { method: "POST", body });
    invites.put(invite);
    setRole("user");
    reveal(words.inviteLink, `${location.origin}/join#${invite.code}`);
  };
  return (
    <>
      <Form submit={create} clears>
        <div class="inline-fields">
          <Field label={words.invitee} name="note" dir="auto" autocomplete="off" />
          <Select label={words.role} value={role} options={words.roles} onChange={setRole} />
          <Field label={words.inviteDays} name="days" {...NUMERIC} defaultValue={7} />
          <button type="submit" class="button primary">
            {words.invite}
          </button>
        </div>
      </Form>
      <Paged list={invites} empty={words.noInvites}>
        {(items) => (
          <ul class="rows" aria-label={words.parts.invites}>
            {items.map((invite) => (
              <Row key={invite.id} invite={invite} revoke={() => invites.delete(invite.id)} />
            ))}
          </ul>
        )}
      </Paged>
    </>
  );
}

function Row({ invite, revoke }: { invite: Api["Invite"]; revoke: () => Promise<void> }) {
  const words = t().admin;
  const revokeOnce = useExclusive(revoke);
  const name = invite.note || t().signIn.invite;
  return (
    <li>
      <div>
        <p class="row-text">
          <bdi>{name}</bdi>
        </p>
        <p class="quiet">
          {facts(words.roles[invite.role], words.expires(date(invite.expiresAt)))}
        </p>
      </div>
      <IconButton icon="delete" label={t().labelled(t().revoke, name)} onClick={revokeOnce} />
    </li>
  );
}
