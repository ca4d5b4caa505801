import { useState } from "preact/hooks";
import type { Message } from "../api/types";
import { t } from "../i18n";
import { direction } from "../i18n/direction";
import { CopyButton, IconButton } from "../ui/Button";
import { confirmFirst } from "../ui/Confirm";
import { Form } from "../ui/Form";
import { COMPOSER_ID } from "./Composer";
import { askAgain } from "./draft";
import { Picture } from "./Picture";
import { TextBox } from "./TextBox";
import { type MessageProps, Variants } from "./Variants";

export function Question({ message, thread }: MessageProps) {
  const words = t().chat;
  // It is kept whole, since another tab may put a different variant here meanwhile.
  const [editing, setEditing] = useState<Message | null>(null);
  const busy = thread.busy.value;
  const remove = () =>
    confirmFirst({
      title: words.confirmDelete,
      detail: words.deleteDetail,
      act: () => thread.transcript.deletePair(message),
    });
  return (
    <article id={message.id} class="question" aria-label={words.you}>
      {message.attachments.length > 0 && (
        <div class="pictures">
          {message.attachments.map((id) => (
            <Picture key={id} id={id} label={words.image} />
          ))}
        </div>
      )}
      {editing ? (
        <Editor message={editing} thread={thread} close={() => setEditing(null)} />
      ) : (
        <>
          {message.content && (
            <p class="bubble plain" dir={direction(message.content)}>
              {message.content}
            </p>
          )}
          <div class="actions">
            <CopyButton text={message.content} />
            <IconButton
              icon="edit"
              label={words.edit}
              disabled={busy}
              onClick={() => setEditing(message)}
            />
            <IconButton icon="delete" label={words.deletePair} disabled={busy} onClick={remove} />
            <Variants message={message} thread={thread} />
          </div>
        </>
      )}
    </article>
  );
}

function Editor({ message, thread, close }: MessageProps & { close: () => void }) {
  const [text, setText] = useState(message.content);
  const leave = () => {
    close();
    document.getElementById(COMPOSER_ID)?.focus();
  };
  return (
    <Form submit={() => askAgain(thread, { text, editOf: message.id }).then(leave)}>
      <div class="composer">
        <TextBox aria-label={t().chat.editing} value={text} onText={setText} onEscape={leave} />
        <div class="buttons">
          <button type="button" class="button" onClick={leave}>
            {t().cancel}
          </button>
          <button type="submit" class="button primary">
            {t().chat.send}
          </button>
        </div>
      </div>
    </Form>
  );
}
