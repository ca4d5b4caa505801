import type { ServerEvent } from "../api/types";

/** Puts runs' events in order, each once, however they arrive. */
export class Order {
  private readonly runs = new Map<string, { applied: number; early: Map<number, ServerEvent> }>();
  private readonly finished = new Set<string>();

  /** The events that can be applied now that this one has come. */
  take(runId: string, seq: number, event: ServerEvent): ServerEvent[] {
    if (this.finished.has(runId)) return [];
    const run = this.runs.get(runId) ?? { applied: 0, early: new Map<number, ServerEvent>() };
    this.runs.set(runId, run);
    if (seq > run.applied) run.early.set(seq, event);
    const ready = [];
    for (let next = run.early.get(run.applied + 1); next; next = run.early.get(run.applied + 1)) {
      run.early.delete(++run.applied);
      ready.push(next);
    }
    return ready;
  }

  applied(runId: string | null): number {
    return this.runs.get(runId ?? "")?.applied ?? 0;
  }

  hasGap(): boolean {
    return [...this.runs.values()].some(({ early }) => early.size > 0);
  }

  isFinished(runId: string): boolean {
    return this.finished.has(runId);
  }

  finish(runId: string) {
    this.finished.add(runId);
    this.runs.delete(runId);
  }

  /** Another run that turns out to be alive will show as a gap, and be asked for again. */
  keepOnly(runId: string | null) {
    for (const other of this.runs.keys()) {
      if (other !== runId) this.runs.delete(other);
    }
  }
}
