import { t } from "../i18n";
import { chooseModel, conversations } from "../state/conversations";
import { service } from "../state/session";
import { IconButton } from "../ui/Button";
import { DropZone } from "../ui/DropZone";
import { pickFiles } from "../ui/pick";
import { Select } from "../ui/Select";
import { Trouble } from "../ui/Trouble";
import { UploadList } from "../uploads/UploadList";
import { Attachments } from "./Attachments";
import type { Draft } from "./draft";
import { TextBox } from "./TextBox";
import type { Thread } from "./thread";

export const COMPOSER_ID = "composer";

interface Props {
  draft: Draft;
  thread?: Thread;
}

export function Composer({ draft, thread }: Props) {
  const words = t().chat;
  const { text, mode, web } = draft.content.value;
  const busy = thread?.busy.value;
  const submit = (event: Event) => {
    event.preventDefault();
    if (!busy && draft.ready.value) void draft.send();
  };
  const paste = (event: ClipboardEvent) => {
    const pasted = event.clipboardData;
    // Office programs put a picture of the copied text beside the text itself.
    const copiedText = pasted?.types.includes("text/html") && pasted.getData("text/plain");
    if (!pasted?.files.length || copiedText) return;
    event.preventDefault();
    draft.attach([...pasted.files]);
  };
  return (
    <>
      {draft.problem.value && <Trouble problem={draft.problem.value} />}
      <form class="composer" onSubmit={submit}>
        <Attachments draft={draft} />
        <UploadList owner={draft} />
        <TextBox
          id={COMPOSER_ID}
          aria-label={words.message}
          placeholder={words.placeholder}
          value={text}
          focusOn={draft}
          onText={(next) => draft.change({ text: next })}
          onEscape={() => busy && thread?.stop()}
          onPaste={paste}
        />
        <div class="composer-tools">
          <IconButton icon="attach" label={words.attach} onClick={() => pickFiles(draft.attach)} />
          <Select
            compact
            label={words.mode}
            value={mode}
            options={words.modes}
            onChange={(next) => draft.change({ mode: next })}
          />
          {service.value?.webSearch && (
            <Select
              compact
              label={words.webSearch}
              value={web}
              options={words.webChoices}
              onChange={(next) => draft.chooseWeb(next)}
            />
          )}
          <ModelPicker draft={draft} thread={thread} />
          <IconButton
            class="send"
            icon={busy ? "stop" : "send"}
            label={busy ? words.stop : words.send}
            aria-disabled={!busy && !draft.ready.value}
            onClick={(event) => (busy ? thread?.stop() : submit(event))}
          />
        </div>
      </form>
      <DropZone take={draft.attach} />
    </>
  );
}

function ModelPicker({ draft, thread }: Props) {
  const [usual, ...others] = service.value?.models ?? [];
  if (!usual || others.length === 0) return null;
  const chosen = draft.content.value.model ?? conversations.find(thread?.id)?.model;
  const choose = async (name: string) => {
    const model = name === usual ? null : name;
    draft.change({ model });
    if (!thread) return;
    await chooseModel(thread.id, model).catch(draft.refused);
    draft.change({ model: null });
  };
  return (
    <Select
      compact
      label={t().chat.model}
      value={chosen && others.includes(chosen) ? chosen : usual}
      options={Object.fromEntries([usual, ...others].map((name) => [name, name]))}
      onChange={choose}
    />
  );
}
