// A very long block is drawn in parts, since redrawing it whole as it grows would stall the page.
import type { MarkedToken, Token, Tokens } from "marked";

/** Characters at a block's end that what comes next could still change. */
export const UNSURE = 500;
/** Longer code stays plain, since colouring it would stall the page. Shorter code is not cut. */
export const LONG_CODE = 20_000;

/** The least that a part holds. A cut shows in a paragraph, as a short line, so there it is rare. */
const LEAST: Record<string, number> = {
  code: LONG_CODE + UNSURE,
  paragraph: 5_000,
  list: 2_000,
  table: 2_000,
};

/** A table is laid out whole, so after this many rows another begins, under the same header. */
const MOST_ROWS = 300;

export interface Cut {
  /** Where the finished part ends in the block's source. */
  at: number;
  /** What the rest needs before it, to be read as the same kind of block. */
  lead: string;
}

export function cutOf(token: Token): Cut | null {
  const block = token as MarkedToken;
  const sure = block.raw.slice(0, -UNSURE);
  if (sure.length < (LEAST[block.type] ?? 0)) return null;
  const lines = (count: number) => `${sure.split("\n", count).join("\n")}\n`;
  const cut = (at: number, lead = "") => (at > lead.length ? { at, lead } : null);
  switch (block.type) {
    case "code":
      // A blank line at either side of the cut would be trimmed away.
      return cut(lastEnd(sure, /\S\n(?=.*\S)/g), block.codeBlockStyle ? "" : lines(1));
    case "table":
      return cut(lastEnd(sure, /\n/g), lines(2));
    case "list":
      return cut(startsOf(block.items, sure).at(-1)?.start ?? 0);
    case "paragraph":
      return cut(paragraphCut(block, sure));
    default:
      return null;
  }
}

/** Makes `part` go on from `host`, and gives the nodes that it moved there, if that was the way. */
export function join(host: Element, part: Element): ChildNode[] | null {
  const inside = ":scope > table > tbody, :scope > pre";
  const [into, from] = [host.querySelector(inside), part.querySelector(inside)];
  if (into && from && into.childElementCount < MOST_ROWS) {
    const moved = [...from.childNodes];
    into.append(...moved);
    part.remove();
    return moved;
  }
  part.classList.add("continued");
  // A list whose items are all numbered 1 counts on. Any other keeps its own numbers.
  if (host instanceof HTMLOListElement && part instanceof HTMLOListElement && part.start <= 1) {
    part.start = host.start + host.childElementCount;
  }
  return null;
}

/** Outside any emphasis or link, and before a letter, which can start no other kind of block. */
function paragraphCut({ tokens }: Tokens.Paragraph, sure: string): number {
  const prose = startsOf(tokens, sure).filter(
    ({ token }) => token.type === "text" || token.type === "br",
  );
  const inProse = (at: number) =>
    prose.some(({ token, start }) => at > start && at <= start + token.raw.length);
  // The reader sees a line end at the cut, so one that is there already is best.
  for (const gap of [/\n(?=\p{L})/gu, /[.!?؟] (?=\p{L})|。(?=\p{L})/gu, / (?=\p{L})/gu]) {
    const at = ends(sure, gap).findLast(inProse);
    if (at) return at;
  }
  return 0;
}

/** Where each token starts, for as long as they follow one another in `source`. */
function startsOf(tokens: Token[], source: string) {
  const found = [];
  let start = 0;
  for (const token of tokens) {
    if (
      start >= source.length ||
      !source.startsWith(token.raw.slice(0, source.length - start), start)
    )
      break;
    found.push({ token, start });
    start += token.raw.length;
  }
  return found;
}

function ends(text: string, pattern: RegExp): number[] {
  return [...text.matchAll(pattern)].map((match) => match.index + match[0].length);
}

function lastEnd(text: string, pattern: RegExp): number {
  return ends(text, pattern).at(-1) ?? 0;
}
