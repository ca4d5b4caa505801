import type { ComponentProps } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { direction } from "../i18n/direction";

/** Safari ends a composition before the key that confirms it, and marks that key by this alone. */
const COMPOSING = 229;
const touchScreen = matchMedia("(pointer: coarse)");

type Props = ComponentProps<"textarea"> & {
  value: string;
  onText: (text: string) => void;
  onEscape: () => void;
  /** The box takes the focus whenever this changes. */
  focusOn?: unknown;
};

/** A text box that grows with its text, and submits its form on Enter. */
export function TextBox({ onText, onEscape, focusOn, ...rest }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [rest.value]);
  useLayoutEffect(() => {
    // On a phone, focus would cover half the page with a keyboard.
    if (!touchScreen.matches) box.current?.focus();
  }, [focusOn]);
  const press = (event: KeyboardEvent) => {
    if (event.isComposing || event.keyCode === COMPOSING) return;
    if (event.key === "Escape") onEscape();
    // A touch keyboard has no Shift+Enter, so there Enter starts a line.
    if (event.key !== "Enter" || event.shiftKey || touchScreen.matches) return;
    event.preventDefault();
    if (!event.repeat) box.current?.form?.requestSubmit();
  };
  return (
    <textarea
      ref={box}
      class="text-box"
      rows={1}
      dir={direction(rest.value)}
      onInput={(event) => onText(event.currentTarget.value)}
      onKeyDown={press}
      {...rest}
    />
  );
}
