import { signal } from "@preact/signals";
import { t } from "../i18n";
import { report } from "../state/alerts";
import { Dialog } from "./Dialog";

interface Question {
  title: string;
  detail: string;
  /** The confirming button's word, where that is not Delete. */
  verb?: string;
  act: () => Promise<unknown>;
}

const asked = signal<Question | null>(null);

/** Asks before something that cannot be undone. */
export function confirmFirst(question: Question | null) {
  asked.value = question;
}

export function Confirm() {
  const question = asked.value;
  if (!question) return null;
  const close = () => confirmFirst(null);
  const agree = () => {
    close();
    question.act().catch(report);
  };
  return (
    <Dialog title={question.title} onClose={close}>
      <p>{question.detail}</p>
      <div class="buttons">
        <button type="button" class="button" onClick={close}>
          {t().cancel}
        </button>
        <button type="button" class="button danger" onClick={agree}>
          {question.verb ?? t().delete}
        </button>
      </div>
    </Dialog>
  );
}
