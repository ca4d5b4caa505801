import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { IconButton } from "./Button";
import { placeBeside } from "./beside";

export interface MenuItem {
  label: string;
  choose: () => void;
}

export function Menu({ label, items }: { label: string; items: (MenuItem | false)[] }) {
  const id = useId();
  const box = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);
  useLayoutEffect(() => {
    const anchor = box.current?.previousElementSibling;
    if (!open || !box.current || !anchor) return;
    placeBeside(box.current, anchor);
    box.current.querySelector("button")?.focus();
  }, [open]);
  const step = (event: KeyboardEvent) => {
    const offset = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!offset) return;
    event.preventDefault();
    const buttons = [...(box.current?.querySelectorAll("button") ?? [])];
    const at = buttons.findIndex((button) => button.matches(":focus"));
    buttons.at((at + offset) % buttons.length)?.focus();
  };
  return (
    <>
      <IconButton icon="more" label={label} popovertarget={id} aria-haspopup="menu" />
      <div
        ref={box}
        id={id}
        class="floating menu"
        role="menu"
        popover="auto"
        aria-label={label}
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={step}
      >
        {open &&
          items
            .filter((item) => item !== false)
            .map((item) => (
              <button
                key={item.label}
                type="button"
                role="menuitem"
                onClick={() => {
                  box.current?.hidePopover();
                  item.choose();
                }}
              >
                {item.label}
              </button>
            ))}
      </div>
    </>
  );
}
