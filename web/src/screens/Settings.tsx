import { useState } from "preact/hooks";
import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { report } from "../state/alerts";
import { me, saveInstructions, service, signOut } from "../state/session";
import { theme } from "../state/theme";
import { confirmFirst } from "../ui/Confirm";
import { Form } from "../ui/Form";
import { LanguagePicker } from "../ui/LanguagePicker";
import { Page } from "../ui/Page";
import { Select } from "../ui/Select";

export function Settings() {
  const words = t().settings;
  return (
    <Page title={words.title}>
      <Instructions />
      <section class="card">
        <h2>{words.appearance}</h2>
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
      </section>
      <Keys />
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
    <section class="card">
      <h2>{words.instructions}</h2>
      <p class="quiet">{words.instructionsHint}</p>
      <Form submit={() => saveInstructions(text).then(() => setSaved(text))}>
        <textarea
          rows={4}
          aria-label={words.instructions}
          dir={direction(text)}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <div class="buttons">
          <span class="quiet" role="status">
            {saved === text && t().saved}
          </span>
          <button type="submit" class="button primary">
            {t().save}
          </button>
        </div>
      </Form>
    </section>
  );
}

function Keys() {
  const keys = {
    Enter: t().chat.send,
    "Shift + Enter": t().settings.newLine,
    Esc: t().chat.stop,
    "Ctrl/⌘ + Shift + O": t().shell.newChat,
  };
  return (
    <section class="card">
      <h2>{t().settings.keyboard}</h2>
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
    </section>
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
    <section class="card">
      <h2>{words.account}</h2>
      <p class="quiet">{words.kinds[kind]}</p>
      <div class="buttons">
        <button type="button" class="button" onClick={leave}>
          {words.signOut}
        </button>
      </div>
    </section>
  );
}
