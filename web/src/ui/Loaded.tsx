import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { problemOf } from "../api/http";
import type { Problem } from "../api/types";
import { t } from "../i18n";
import { Trouble } from "./Trouble";

interface Loading<Value> {
  value?: Value;
  problem?: Problem | null;
  retry: () => void;
}

/** Runs `load` now and whenever `inputs` change. A result that comes too late is dropped. */
export function useLoad<Value>(load: () => Promise<Value>, inputs: unknown[]): Loading<Value> {
  const [result, setResult] = useState<Omit<Loading<Value>, "retry">>({});
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    let wanted = true;
    setResult({});
    load().then(
      (value) => wanted && setResult({ value }),
      (error) => wanted && setResult({ problem: problemOf(error) }),
    );
    return () => {
      wanted = false;
    };
  }, [...inputs, attempt]);
  return { ...result, retry: () => setAttempt(attempt + 1) };
}

interface Props<Value> {
  loading: Loading<Value | null>;
  children: (value: Value) => ComponentChildren;
}

export function Loaded<Value>({ loading: { value, problem, retry }, children }: Props<Value>) {
  if (value != null) return <>{children(value)}</>;
  if (problem) return <Trouble problem={problem} retry={retry} />;
  return <Waiting />;
}

export function Waiting() {
  return (
    <p class="loading" role="status">
      {t().loading}
    </p>
  );
}
