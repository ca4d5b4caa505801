import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./Icon";

interface Props {
  summary: ComponentChildren;
  /** Whether it is open, until the reader chooses. */
  suggested?: boolean;
  children: ComponentChildren;
}

/** Unlike `<details>`, this renders its content only while it is open. */
export function Disclosure({ summary, suggested = false, children }: Props) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? suggested;
  return (
    <>
      <button
        type="button"
        class="disclosure"
        aria-expanded={open}
        onClick={() => setChosen(!open)}
      >
        <Icon name="forward" />
        {summary}
      </button>
      {open && children}
    </>
  );
}
