import type { ComponentChildren } from "preact";
import { api } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { date, facts } from "../i18n/format";
import { PagedList, useList } from "../state/list";
import { IconButton } from "../ui/Button";
import { confirmFirst } from "../ui/Confirm";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { Paged } from "../ui/Paged";
import { reveal } from "../ui/Secret";

interface Props {
  path: "/keys" | "/admin/keys";
  /** For an admin: the field that chooses a new key's `userId`, and the name of a key's owner. */
  owners?: { field: ComponentChildren; nameOf: (userId: string) => string };
}

export function Keys({ path, owners }: Props) {
  const words = t().keys;
  const keys = useList(
    () =>
      new PagedList(
        path,
        (page: Api["KeyList"]) => page.keys,
        (key) => key.keyId,
      ),
  );
  const create = async (field: (name: string) => string) => {
    const body = { name: field("name"), userId: field("userId") || undefined };
    const { apiKey, ...key } = await api<Api["ApiKey"]>(path, { method: "POST", body });
    keys.put(key);
    reveal(words.made, apiKey ?? "");
  };
  const revoke = (id: string, name: string) =>
    confirmFirst({
      title: words.confirmRevoke,
      detail: words.revokeDetail(name),
      verb: t().revoke,
      act: () => keys.delete(id),
    });
  return (
    <>
      <Form submit={create} clears>
        <div class="inline-fields">
          <Field label={words.name} name="name" dir="auto" autocomplete="off" required />
          {owners?.field}
          <button type="submit" class="button">
            {words.create}
          </button>
        </div>
      </Form>
      <Paged list={keys} empty={words.none}>
        {(items) => (
          <ul class="rows" aria-label={words.title}>
            {items.map(({ keyId, name, userId, createdAt }) => (
              <li key={keyId}>
                <Icon name="key" />
                <div>
                  <p class="row-text">
                    <bdi>{name || keyId}</bdi>
                  </p>
                  <p class="quiet">{facts(owners?.nameOf(userId), date(createdAt))}</p>
                </div>
                <IconButton
                  icon="delete"
                  label={t().labelled(t().revoke, name || keyId)}
                  onClick={() => revoke(keyId, name || keyId)}
                />
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </>
  );
}
