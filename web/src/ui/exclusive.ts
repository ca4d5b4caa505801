import { useRef } from "preact/hooks";
import { report } from "../state/alerts";

/** A click handler that ignores clicks until its last action has ended, and reports a failure. */
export function useExclusive(action: () => Promise<unknown>): () => Promise<void> {
  const running = useRef(false);
  return async () => {
    if (running.current) return;
    running.current = true;
    await action().catch(report);
    running.current = false;
  };
}
