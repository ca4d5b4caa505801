import { useState } from "preact/hooks";
import { api } from "../api/http";
import type { Api } from "../api/types";
import { t } from "../i18n";
import { date, dollars, facts, number } from "../i18n/format";
import { report } from "../state/alerts";
import { navigate } from "../state/route";
import { isAdminToken, me } from "../state/session";
import { confirmFirst } from "../ui/Confirm";
import { Dialog } from "../ui/Dialog";
import { Field } from "../ui/Field";
import { Form, Submit } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { Menu } from "../ui/Menu";
import { NUMERIC, optionalNumber } from "../ui/numbers";
import { reveal } from "../ui/Secret";
import { audited } from "./Audit";
import { changeUser, nameOf, type UserList } from "./people";

interface Props {
  user: Api["User"];
  users: UserList;
}

export function UserRow({ user, users }: Props) {
  const words = t().admin;
  const { userId, kind, role, disabled, dailyTokens, dailyCostUsd } = user;
  const [budgeting, setBudgeting] = useState(false);
  const [name, path] = [nameOf(user), `/admin/users/${userId}`];
  const change = (patch: Api["UserPatch"]) => changeUser(users, userId, patch).catch(report);
  const reset = async () => {
    const { password } = await api<Api["PasswordReset"]>(`${path}/reset`, { method: "POST" });
    reveal(t().labelled(t().settings.newPassword, name), password);
  };
  const guarded = (label: string, detail: string, act: () => Promise<unknown>) => ({
    label,
    choose: () => confirmFirst({ title: t().labelled(label, name), detail, verb: label, act }),
  });
  const showActivity = () => {
    audited.value = user;
    navigate("/admin/audit");
  };
  // An admin's own account is changed in Settings, where a slip cannot lock them out.
  const own = userId === me.value?.userId;
  const other = !own && !isAdminToken(userId);
  const actions = [
    { label: words.budgets, choose: () => setBudgeting(true) },
    { label: words.activity, choose: showActivity },
    other &&
      kind === "user" && {
        label: role === "admin" ? words.demote : words.promote,
        choose: () => change({ role: role === "admin" ? "user" : "admin" }),
      },
    other && user.hasPassword && guarded(words.reset, words.resetDetail, reset),
    other &&
      guarded(
        t().settings.signOutEverywhere,
        kind === "guest" ? words.guestLost : words.signOutDetail,
        () => api(`${path}/sessions`, { method: "DELETE" }),
      ),
    other && {
      label: disabled ? words.enable : words.disable,
      choose: () => change({ disabled: !disabled }),
    },
    other && guarded(t().delete, words.deleteDetail, () => users.delete(userId)),
  ];
  return (
    <li>
      <Icon name="user" />
      <div>
        <p class="row-text">
          <bdi>{name}</bdi>
          {role === "admin" && <span class="badge">{words.roles.admin}</span>}
          {disabled && <span class="badge wrong">{words.disabled}</span>}
        </p>
        <p class="quiet">
          {facts(
            own && t().chat.you,
            kind === "guest" && words.guest,
            words.joined(date(user.createdAt)),
            dailyTokens != null && words.tokensADay(number(dailyTokens)),
            dailyCostUsd != null && words.aDay(dollars(dailyCostUsd)),
          )}
        </p>
      </div>
      <Menu label={t().labelled(t().shell.actions, name)} items={actions} />
      {budgeting && <Budgets user={user} users={users} close={() => setBudgeting(false)} />}
    </li>
  );
}

function Budgets({ user, users, close }: Props & { close: () => void }) {
  const words = t().admin;
  const save = async (field: (name: string) => string) =>
    changeUser(users, user.userId, {
      dailyTokens: optionalNumber(field("tokens"), { label: words.dailyTokens, whole: true }),
      dailyCostUsd: optionalNumber(field("cost"), { label: words.dailyCost }),
    }).then(close);
  return (
    <Dialog title={t().labelled(words.budgets, nameOf(user))} onClose={close}>
      <p class="quiet">{words.budgetsHint}</p>
      <Form submit={save}>
        <Field
          label={words.dailyTokens}
          name="tokens"
          {...NUMERIC}
          defaultValue={user.dailyTokens ?? ""}
        />
        <Field
          label={words.dailyCost}
          name="cost"
          {...NUMERIC}
          defaultValue={user.dailyCostUsd ?? ""}
        />
        <Submit label={t().save} />
      </Form>
    </Dialog>
  );
}
