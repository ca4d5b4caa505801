import { useState } from "preact/hooks";
import { api } from "../api/http";
import { t } from "../i18n";
import { deleteAccount, isAdminToken, isGuest, me, signOut } from "../state/session";
import { Card } from "../ui/Card";
import { confirmFirst } from "../ui/Confirm";
import { Form, Submit } from "../ui/Form";
import { Link } from "../ui/Link";
import { Keys } from "./Keys";
import { PasswordField } from "./PasswordField";

/** The settings that concern who the user is. */
export function Account() {
  const words = t().settings;
  const erase = () =>
    confirmFirst({ title: words.confirmErase, detail: words.eraseHint, act: deleteAccount });
  return (
    <>
      {isGuest() ? <Guest /> : <User />}
      {!isAdminToken() && (
        <Card title={words.erase} hint={words.eraseHint}>
          <div class="buttons">
            <button type="button" class="button wrong" onClick={erase}>
              {words.erase}
            </button>
          </div>
        </Card>
      )}
    </>
  );
}

function Guest() {
  const words = t().settings;
  const leave = () =>
    confirmFirst({
      title: words.confirmSignOut,
      detail: words.guestWarning,
      verb: words.signOut,
      act: signOut,
    });
  return (
    <Card title={words.account} hint={words.kinds.guest}>
      <div class="buttons">
        <button type="button" class="button" onClick={leave}>
          {words.signOut}
        </button>
        <Link to="/login" class="button">
          {t().signIn.title}
        </Link>
        <Link to="/signup" class="button primary">
          {t().signIn.signUp}
        </Link>
      </div>
    </Card>
  );
}

function User() {
  const words = t().settings;
  const name = me.value?.name;
  return (
    <>
      <Card title={words.account} hint={name ? words.signedInAs(name) : words.kinds.user}>
        <div class="buttons">
          {!isAdminToken() && (
            <button type="button" class="button" onClick={() => signOut(true)}>
              {words.signOutEverywhere}
            </button>
          )}
          <button type="button" class="button" onClick={() => signOut()}>
            {words.signOut}
          </button>
        </div>
      </Card>
      {me.value?.hasPassword && <Password />}
      <Card title={t().keys.title} hint={t().keys.hint(location.origin)}>
        <Keys path="/keys" />
      </Card>
    </>
  );
}

function Password() {
  const words = t().settings;
  const [changed, setChanged] = useState(false);
  const change = async (field: (name: string) => string) => {
    setChanged(false);
    const body = { oldPassword: field("old"), newPassword: field("new") };
    await api("/me/password", { method: "POST", body });
    setChanged(true);
  };
  return (
    <Card title={t().signIn.password}>
      <Form submit={change} clears>
        {/* A password manager needs to know whose password this is. */}
        <input hidden autocomplete="username" defaultValue={me.value?.name ?? ""} />
        <div class="fields">
          <PasswordField label={words.oldPassword} name="old" />
          <PasswordField label={words.newPassword} name="new" fresh />
        </div>
        <Submit label={words.changePassword} outcome={changed && words.passwordChanged} plain />
      </Form>
    </Card>
  );
}
