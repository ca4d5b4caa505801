import type { Source } from "../api/types";

export type Span = [start: number, end: number];

/** Where a passage stands in its document's text: by its words, or else by its location. */
export function locate(text: string, { passage, location }: Partial<Source>): Span | null {
  const line = location?.line ? lineStart(text, location.line) : -1;
  const words = passage?.trim();
  if (words) {
    // The line tells apart passages that a document repeats.
    const near = text.indexOf(words, line);
    const start = near < 0 ? text.indexOf(words) : near;
    if (start >= 0) return [start, start + words.length];
  }
  const heading = location?.heading?.split(" › ").at(-1);
  const start = line < 0 && heading ? text.indexOf(heading) : line;
  if (start < 0) return null;
  const end = text.indexOf("\n", start + 1);
  return [start, end < 0 ? text.length : end];
}

function lineStart(text: string, line: number): number {
  let start = 0;
  for (let passed = 1; passed < line; passed++) {
    start = text.indexOf("\n", start) + 1;
    if (start === 0) return -1;
  }
  return start;
}
