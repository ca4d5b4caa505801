import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { problemOf } from "../api/http";
import type { Problem } from "../api/types";
import { Trouble } from "./Trouble";

interface Props {
  submit: (field: (name: string) => string) => Promise<unknown>;
  /** The fields are emptied once the form has been taken. */
  clears?: boolean;
  children: ComponentChildren;
}

/** A form that is sent once at a time, and that shows a refusal beside what was typed. */
export function Form({ submit, clears, children }: Props) {
  const [problem, setProblem] = useState<Problem | null>(null);
  const sending = useRef(false);
  const send = async (form: HTMLFormElement) => {
    if (sending.current) return;
    sending.current = true;
    setProblem(null);
    const data = new FormData(form);
    await submit((name) => String(data.get(name) ?? "")).then(
      () => clears && form.reset(),
      (error) => setProblem(problemOf(error)),
    );
    sending.current = false;
  };
  return (
    <form
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        void send(event.currentTarget);
      }}
    >
      {children}
      {problem && <Trouble problem={problem} />}
    </form>
  );
}

interface SubmitProps {
  label: string;
  /** What to say once the form has been taken. */
  outcome?: string | false;
  plain?: boolean;
}

export function Submit({ label, outcome, plain }: SubmitProps) {
  return (
    <div class="buttons">
      {outcome !== undefined && (
        <span class="quiet" role="status">
          {outcome}
        </span>
      )}
      <button type="submit" class={plain ? "button" : "button primary"}>
        {label}
      </button>
    </div>
  );
}
