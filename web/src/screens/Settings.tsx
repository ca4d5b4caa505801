import { useState } from "preact/hooks";
import { Account } from "../account/Account";
import { api } from "../api/http";
import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { me, saveInstructions, service } from "../state/session";
import { theme } from "../state/theme";
import { Card } from "../ui/Card";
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
      <Shortcuts />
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

function Shortcuts() {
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
