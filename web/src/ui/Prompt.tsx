import { useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../i18n";
import { Dialog } from "./Dialog";
import { Form, Submit } from "./Form";

interface Props {
  title: string;
  label: string;
  value?: string;
  save: (text: string) => Promise<unknown>;
  close: () => void;
}

/** A dialog that asks for one line of text. */
export function Prompt({ title, label, value, save, close }: Props) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    input.current?.focus();
    input.current?.select();
  }, []);
  return (
    <Dialog title={title} onClose={close}>
      <Form submit={(field) => save(field("text")).then(close)}>
        <input
          ref={input}
          name="text"
          dir="auto"
          required
          aria-label={label}
          defaultValue={value}
        />
        <Submit label={t().save} />
      </Form>
    </Dialog>
  );
}
