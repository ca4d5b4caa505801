import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../i18n";
import { IconButton } from "./Button";

interface Props {
  title: string;
  class?: string;
  tools?: ComponentChildren;
  /** A click outside it does not close it, since what it shows cannot be had again. */
  persistent?: boolean;
  children: ComponentChildren;
  onClose: () => void;
}

function isOnBackdrop({ target, currentTarget, clientX, clientY }: MouseEvent): boolean {
  if (target !== currentTarget || !(target instanceof Element)) return false;
  const { left, right, top, bottom } = target.getBoundingClientRect();
  return clientX < left || clientX > right || clientY < top || clientY > bottom;
}

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, tools, persistent, children, ...rest }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    // The browser gives the focus back when a dialog closes, but not when it is removed.
    return () => queueMicrotask(() => opener instanceof HTMLElement && opener.focus());
  }, []);
  // `closedby="any"` acts on pointer events, which do not tell a double click from a click.
  const pressedOutside = useRef(false);
  const press = (event: MouseEvent) => {
    pressedOutside.current = isOnBackdrop(event);
  };
  const click = (event: MouseEvent) => {
    if (!persistent && pressedOutside.current && isOnBackdrop(event)) dialog.current?.close();
  };
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the browser closes it on Escape
    <dialog ref={dialog} aria-labelledby={heading} onMouseDown={press} onClick={click} {...rest}>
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
