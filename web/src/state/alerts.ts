import { signal } from "@preact/signals";
import { problemOf } from "../api/http";
import type { Problem } from "../api/types";

/** Failures that have no place of their own on the page. They stay, newest first, until dismissed. */
export const alerts = signal<Problem[]>([]);

export function report(error: unknown) {
  const problem = problemOf(error);
  const others = alerts.peek().filter(({ message }) => message !== problem.message);
  alerts.value = [problem, ...others];
}

export function dismiss(problem: Problem) {
  alerts.value = alerts.peek().filter((other) => other !== problem);
}
