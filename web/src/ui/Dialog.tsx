import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../i18n";
import { IconButton } from "./Button";

interface Props {
  title: string;
  class?: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
  onClose: () => void;
}

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, tools, children, ...rest }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    // The browser gives the focus back when a dialog closes, but not when it is removed.
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={heading} closedby="any" {...rest}>
      <header>
        <h2 id={heading}>
          <bdi>{title}</bdi>
        </h2>
        {tools}
        <IconButton icon="close" label={t().close} onClick={rest.onClose} />
      </header>
      {children}
    </dialog>
  );
}
