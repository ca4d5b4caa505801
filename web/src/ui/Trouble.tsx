import type { ComponentChildren } from "preact";
import type { Problem } from "../api/types";
import { t } from "../i18n";
import { Icon } from "./Icon";

interface Props {
  problem: Problem;
  retry?: () => void;
  children?: ComponentChildren;
}

/** What went wrong, and what to do about it. */
export function Trouble({ problem, retry, children }: Props) {
  return (
    <div class="trouble" role="alert">
      <Icon name="alert" />
      <div>
        <p dir="auto">{problem.message}</p>
        {problem.fix && (
          <p class="fix" dir="auto">
            {problem.fix}
          </p>
        )}
      </div>
      {retry && (
        <button type="button" class="button" onClick={retry}>
          {t().retry}
        </button>
      )}
      {children}
    </div>
  );
}
