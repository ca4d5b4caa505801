const CONTROLS = "a, button, input, select, textarea, label, summary, dialog";

/** A control as it was when pressed. A button that has a new name, as Send does in Stop, is another. */
interface Pressed {
  control: Element | null;
  name: string | null;
}

function pressedBy({ target }: Event): Pressed {
  const closest = target instanceof Element ? target.closest(CONTROLS) : null;
  // A click on a label is passed on to its field.
  const control = closest instanceof HTMLLabelElement ? closest.control : closest;
  const name = control?.matches("a, button") ? (control.ariaLabel ?? control.textContent) : null;
  return { control, name };
}

function isSame(first: Pressed | undefined, now: Pressed): boolean {
  return first?.control === now.control && first.name === now.name;
}

function swallow(event: Event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/**
 * Keeps the second click of a double click, and the repeats of a held key, from acting on whatever
 * the first press put under the pointer or gave the focus.
 */
export function guardRepeatedInput() {
  let clicked: Pressed | undefined;
  let entered: Pressed | undefined;
  const onMouse = (event: MouseEvent) => {
    if (event.type === "mousedown" && event.detail === 1) clicked = pressedBy(event);
    if (event.detail > 1 && !isSame(clicked, pressedBy(event))) swallow(event);
  };
  const onKey = (event: KeyboardEvent) => {
    // Held, it would close a dialog and then stop the answer behind it.
    if (event.key === "Escape" && event.repeat) swallow(event);
    if (event.key !== "Enter") return;
    const now = pressedBy(event);
    // Anywhere else, each repeat would submit a form again.
    const mayRepeat = now.control?.matches("textarea, button[type=button]");
    if (!event.repeat) entered = now;
    else if (!mayRepeat || !isSame(entered, now)) swallow(event);
  };
  addEventListener("mousedown", onMouse, { capture: true });
  addEventListener("click", onMouse, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
}
