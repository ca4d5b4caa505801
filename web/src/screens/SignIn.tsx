import { lapsed } from "../api/http";
import { t } from "../i18n";
import { Brand } from "../shell/Brand";
import { report } from "../state/alerts";
import { signInAsGuest, signInWithKey, takesGuests } from "../state/session";
import { Form } from "../ui/Form";
import { LanguagePicker } from "../ui/LanguagePicker";

export function SignIn() {
  const words = t().signIn;
  return (
    <main class="gate">
      <Brand />
      <div class="card">
        <h1>{words.title}</h1>
        {lapsed.value && <p class="note">{words.lapsed}</p>}
        <Form submit={(field) => signInWithKey(field("key").trim())}>
          <label class="field">
            {words.key}
            <input name="key" type="password" dir="ltr" autocomplete="current-password" required />
          </label>
          <p class="quiet">{words.hint}</p>
          <button type="submit" class="button primary">
            {words.title}
          </button>
        </Form>
        {takesGuests() && (
          <button type="button" class="button" onClick={() => signInAsGuest().catch(report)}>
            {words.guest}
          </button>
        )}
      </div>
      <LanguagePicker compact />
    </main>
  );
}
