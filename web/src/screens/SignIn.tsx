import { useState } from "preact/hooks";
import { PasswordField } from "../account/PasswordField";
import { lapsed } from "../api/http";
import { t } from "../i18n";
import { number } from "../i18n/format";
import { Brand } from "../shell/Brand";
import { path } from "../state/route";
import {
  finishSso,
  isGuest,
  isSignedIn,
  logIn,
  offers,
  signInAsGuest,
  signInWithKey,
  signUp,
  startSso,
} from "../state/session";
import { Disclosure } from "../ui/Disclosure";
import { useExclusive } from "../ui/exclusive";
import { Field } from "../ui/Field";
import { Form } from "../ui/Form";
import { LanguagePicker } from "../ui/LanguagePicker";
import { Link } from "../ui/Link";
import { useLoad, Waiting } from "../ui/Loaded";
import { Trouble } from "../ui/Trouble";
import { uploads } from "../uploads/queue";

export function SignIn() {
  const words = t().signIn;
  const joining = path.value === "/signup" || path.value === "/join";
  return (
    <main class="gate">
      <Brand />
      <div class="card">
        <h1>{joining ? words.signUp : words.title}</h1>
        {uploads.value.length > 0 && (
          <p class="note">{t().uploads.unfinished(number(uploads.value.length))}</p>
        )}
        {path.value === "/sso" ? <Returning /> : joining ? <SignUp /> : <LogIn />}
      </div>
      <p class="gate-links">
        <Link to={joining ? "/login" : "/signup"}>{joining ? words.title : words.signUp}</Link>
        {isSignedIn() && <Link to="/">{words.back}</Link>}
      </p>
      <LanguagePicker compact />
    </main>
  );
}

function Username() {
  const label = t().signIn.username;
  return (
    <Field
      label={label}
      name="username"
      dir="auto"
      autocomplete="username"
      autocapitalize="none"
      required
    />
  );
}

function Sso({ invite = "" }: { invite?: string }) {
  if (!offers("sso")) return null;
  return (
    <button type="button" class="button" onClick={() => startSso(invite)}>
      {t().signIn.sso}
    </button>
  );
}

function LogIn() {
  const words = t().signIn;
  const enterAsGuest = useExclusive(signInAsGuest);
  return (
    <>
      {lapsed.value && <p class="note">{words.lapsed}</p>}
      {isGuest() && <p class="quiet">{words.guestKeeps}</p>}
      <Form submit={(field) => logIn({ username: field("username"), password: field("password") })}>
        <Username />
        <PasswordField label={words.password} name="password" />
        <button type="submit" class="button primary">
          {words.title}
        </button>
      </Form>
      <Sso />
      {offers("guest") && !isSignedIn() && (
        <button type="button" class="button" onClick={enterAsGuest}>
          {words.guest}
        </button>
      )}
      <Disclosure summary={words.useKey}>
        {isGuest() && <p class="note">{words.guestLoses}</p>}
        <Form submit={(field) => signInWithKey(field("key").trim())}>
          <PasswordField label={words.key} name="key" />
          <button type="submit" class="button">
            {words.withKey}
          </button>
        </Form>
      </Disclosure>
    </>
  );
}

function SignUp() {
  const words = t().signIn;
  const [linked] = useState(location.hash.slice(1));
  const [typed, setTyped] = useState(linked);
  // People paste the whole link as often as its code.
  const invite = typed.replace(/^.*#/, "").trim();
  return (
    <>
      {isGuest() && <p class="quiet">{words.guestKeeps}</p>}
      <Form
        submit={(field) =>
          signUp({ username: field("username"), password: field("password"), invite })
        }
      >
        {(linked || !offers("signup")) && (
          <Field
            label={words.invite}
            name="invite"
            dir="ltr"
            autocomplete="off"
            hint={linked ? undefined : words.inviteHint}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        )}
        <Username />
        <PasswordField label={words.password} name="password" fresh />
        <button type="submit" class="button primary">
          {words.signUp}
        </button>
      </Form>
      <Sso invite={invite} />
    </>
  );
}

/** Back from the single sign-on provider. */
function Returning() {
  const { problem } = useLoad(() => {
    const returned = location.hash.slice(1);
    // The code is good once, so it is not left for a reload to send again.
    history.replaceState(null, "", "/login");
    return finishSso(returned);
  }, []);
  if (!problem) return <Waiting />;
  return (
    <>
      <Trouble problem={problem} />
      <LogIn />
    </>
  );
}
