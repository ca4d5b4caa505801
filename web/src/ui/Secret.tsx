import { signal } from "@preact/signals";
import { t } from "../i18n";
import { CopyButton } from "./Button";
import { Dialog } from "./Dialog";

const shown = signal<{ title: string; text: string } | null>(null);

/** Shows a key, a password or an invite, which the server gives only once. */
export function reveal(title: string, text: string) {
  shown.value = { title, text };
}

export function Secret() {
  if (!shown.value) return null;
  const { title, text } = shown.value;
  const close = () => {
    shown.value = null;
  };
  return (
    <Dialog persistent title={title} onClose={close}>
      <p class="quiet">{t().shownOnce}</p>
      <p class="secret" dir="ltr">
        <code>{text}</code>
        <CopyButton text={text} />
      </p>
    </Dialog>
  );
}
