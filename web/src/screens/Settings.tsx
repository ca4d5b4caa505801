import { useState } from "preact/hooks";
import { api } from "../api/http";
import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { report } from "../state/alerts";
import { me, saveInstructions, service, signOut } from "../state/session";
import { theme } from "../state/theme";
import { Card } from "../ui/Card";
import { confirmFirst } from "../ui/Confirm";
import { Form, Submit } from "../ui/Form";
import { LanguagePicker } from "../ui/LanguagePicker";
import { Page } from "../ui/Page";
import { Select } from "../ui/Select";

export function Settings() {
  const words = t().settings;
  return (
    <Page title={words.title}>
      <Instructions />
      <Card title={words.appearance}>
        <div class="fields">
          <Select
            label={words.theme}
            value={theme.value}
            options={words.themes}
            onChange={(next) => {
              theme.value = next;
            }}
          />
          <LanguagePicker />
        </div>
      </Card>
      <Keys />
      <Reindex />
      <Account />
      <p class="quiet">Consort {service.value?.version}</p>
    </Page>
  );
}

function Instructions() {
  const words = t().settings;
  const [text, setText] = useState(me.value?.instructions ?? "");
  const [saved, setSaved] = useState<string>();
  return (
    <Card title={words.instructions} hint={words.instructionsHint}>
      <Form submit={() => saveInstructions(text).then(() => setSaved(text))}>
        <textarea
          rows={4}
          aria-label={words.instructions}
          dir={direction(text)}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <Submit label={t().save} outcome={saved === text && t().saved} />
      </Form>
    </Card>
  );
}

function Keys() {
  const keys = {
    Enter: t().chat.send,
    "Shift + Enter": t().settings.newLine,
    Esc: t().chat.stop,
    "Ctrl/⌘ + Shift + O": t().shell.newChat,
    "Ctrl/⌘ + K": t().search.title,
  };
  return (
    <Card title={t().settings.keyboard}>
      <dl class="keys">
        {Object.entries(keys).map(([key, action]) => (
          <div key={key}>
            <dt>{action}</dt>
            <dd>
              <kbd dir="ltr">{key}</kbd>
            </dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

function Reindex() {
  const words = t().settings;
  const [started, setStarted] = useState(false);
  return (
    <Card title={words.index} hint={words.indexHint}>
      <Form submit={() => api("/reindex", { method: "POST" }).then(() => setStarted(true))}>
        <Submit label={words.reindex} outcome={started && words.reindexing} plain />
      </Form>
    </Card>
  );
}

function Account() {
  const words = t().settings;
  const kind = me.value?.kind ?? "guest";
  const leave = () =>
    kind === "guest"
      ? confirmFirst({
          title: words.confirmSignOut,
          detail: words.guestWarning,
          verb: words.signOut,
          act: signOut,
        })
      : signOut().catch(report);
  return (
    <Card title={words.account} hint={words.kinds[kind]}>
      <div class="buttons">
        <button type="button" class="button" onClick={leave}>
          {words.signOut}
        </button>
      </div>
    </Card>
  );
}
