// Finds LaTeX before the Markdown parser can take its backslashes, stars and lines for its own.
import {
  asFormula,
  asUnfinishedFormula,
  FORMULA,
  hide,
  MARGIN,
  UNFINISHED_FORMULA,
} from "./placeholders";

/** Characters. This bounds both the wait for a closing delimiter and the work of typesetting. */
const LONGEST = 4_000;

/** What comes next of a code fence, a code span, an address, an opening delimiter or an escape. */
const LANDMARK =
  /^[ \t>*+\d.)-]*(?<fence>`{3,}(?!.*`)|~{3,})|(?<ticks>`+)|(?:https?:\/\/|www\.)[!-[\]-_a-~]+|(?<opener>\\[[(]|\$+)|\\./gm;

/** A formula's body ends at its closer. It also ends at a backtick, so code is never a part of it. */
const DELIMITERS: Record<string, { closer: string; body: RegExp }> = {
  $: { closer: "$", body: /^(?:[^\\$`\n]|\\[^`\n]|\\$)*/ },
  $$: { closer: "$$", body: /^(?:[^\\$`]|\$(?!\$)|\\[^`]|\\$)*/ },
  "\\(": { closer: "\\)", body: /^(?:[^\\`]|\\[^()`]|\\$)*/ },
  "\\[": { closer: "\\]", body: /^(?:[^\\`]|\\[^[\]`]|\\$)*/ },
};

/** What prose seldom has: a command, an operator, a script or a group. */
const MATH_SIGN = /\\[a-z]|(?<!\\)[\^_=+<>{]/i;
/** What shell variables do not have either. */
const TEX_SIGN = /\\[a-z]|\^|^_|_\{/i;
const LINE_START = /^[ \t>]*(?:(?:[-*+]|\d+[.)]) +)?$/;

interface Candidate {
  opener: string;
  body: string;
  /** The text of the line before the opener. */
  before: string;
  /** The first few characters after the closer. */
  after: string;
}

/**
 * Turns each formula into placeholders. If the text is `partial`, a formula that may yet be finished
 * is marked too, so that it stays in one piece, as it was written, until then.
 */
export function markFormulas(text: string, partial: boolean): string {
  const landmarks = new RegExp(LANDMARK);
  let marked = "";
  for (let found = landmarks.exec(text); found; found = landmarks.exec(text)) {
    const { fence, ticks, opener } = found.groups ?? {};
    if (fence) landmarks.lastIndex = fenceEnd(text, landmarks.lastIndex, fence);
    const replacement =
      (ticks && codeSpanAt(text, found.index, ticks, partial)) ||
      (opener && formulaAt(text, found.index, opener, partial));
    if (!replacement) continue;
    marked += text.slice(marked.length, found.index) + replacement;
    landmarks.lastIndex = marked.length;
  }
  return marked + text.slice(marked.length);
}

export function withoutFormulas(text: string): string {
  return markFormulas(text, true).replace(UNFINISHED_FORMULA, "").split(FORMULA).join(" ");
}

/** Splits what `markFormulas` marked. */
export function readFormula(written: string): { tex: string; display: boolean } {
  if (/^\$[^$]/.test(written)) return { tex: written.slice(1, -1), display: false };
  return { tex: written.slice(2, -2), display: !written.startsWith("\\(") };
}

function fenceEnd(text: string, from: number, fence: string): number {
  const closing = new RegExp(`^[ \\t>]*${fence}+[ \\t]*$`, "gm");
  closing.lastIndex = from;
  return closing.test(text) ? closing.lastIndex : text.length;
}

/** The span with its pipes hidden, since one would end a table's cell. */
function codeSpanAt(text: string, at: number, ticks: string, partial: boolean): string | undefined {
  const span = new RegExp(`${ticks}.*?(?:(?<!\`)${ticks}(?!\`)${partial ? "|$" : ""})`, "y");
  span.lastIndex = at;
  const code = span.exec(text)?.[0];
  return code && hide(code, /(?<!\\)\|/g);
}

function formulaAt(text: string, at: number, opener: string, partial: boolean): string | undefined {
  const delimiters = DELIMITERS[opener];
  if (!delimiters) return undefined;
  const from = at + opener.length;
  const body = delimiters.body.exec(text.slice(from, from + LONGEST))?.[0] ?? "";
  const before = text.slice(text.lastIndexOf("\n", at) + 1, at);
  const closerAt = from + body.length;
  if (!text.startsWith(delimiters.closer, closerAt)) {
    const unfinished = partial && closerAt === text.length;
    if (!unfinished || !mayBecomeFormula({ opener, body, before, after: "" })) return undefined;
    return asUnfinishedFormula(withoutMargins(text.slice(at), before));
  }
  const end = closerAt + delimiters.closer.length;
  const after = text.slice(end, end + 3);
  if (!isFormula({ opener, body, before, after })) return undefined;
  const written = withoutMargins(text.slice(at, end), before);
  // `$5-$` is a formula only until the `10` arrives, and `\[x\]` only while it is alone on its line.
  const undecided =
    opener === "$" ? /^[a-z]{0,2}$/.test(after) : /^ ?$/.test(after) && !MATH_SIGN.test(body);
  return partial && undecided ? asUnfinishedFormula(written) : asFormula(written);
}

function isFormula(candidate: Candidate): boolean {
  const { opener, body, before, after } = candidate;
  if (!body.trim() || !mayHaveItsLines(candidate)) return false;
  if (opener === "$" && !fitsSingleDollars(candidate)) return false;
  if (opener === "$$" && after.startsWith("$")) return false;
  const spansCells = /^[ \t>]*\|/.test(before) && /^[^(\\{]* \| /.test(body);
  if (opener.startsWith("$") && spansCells) return false;
  if (MATH_SIGN.test(body) || body.includes("\n")) return true;
  if (/\p{L}{3} | \p{L}{3}/u.test(body)) return false;
  if (opener === "$" || opener === "\\(") return true;
  const alone = LINE_START.test(before) && /^ *(\n|$)/.test(after);
  if (opener === "$$") return alone || (/[\p{L}\p{N}]/u.test(body) && !/\p{L}{2} /u.test(body));
  // Otherwise the brackets were only escaped, as in `\[1\]` and `\[sic\]`.
  return /^ .* $/.test(body) || (alone && /\p{L}/u.test(body) && !/\p{L}{3}/u.test(body));
}

/** Pandoc's rule, and then what tells `$HOME/$USER` and `5$/10$` from `H$_2$O` and `$n$th`. */
function fitsSingleDollars({ body, before, after }: Candidate): boolean {
  if (/^\s/.test(body) || /\s/.test(body.slice(-1)) || /^\p{Nd}/u.test(after)) return false;
  if (TEX_SIGN.test(body)) return true;
  if (/[a-z\d]/i.test(before.slice(-1))) return false;
  if (body.startsWith("(") && after.startsWith("(")) return false;
  return !/^[a-z{]/i.test(after) || /^(th|st|nd|rd|s)\b/.test(after);
}

/** An opener within a line may be a price, as in `Cost: $$`, so there the maths must start at once. */
function mayHaveItsLines({ body, before }: Candidate): boolean {
  if (!body.includes("\n") || LINE_START.test(before)) return true;
  return MATH_SIGN.test(/^ *\n?.*/.exec(body)?.[0].replace(/\n[ \t>]*/, "") ?? "");
}

function mayBecomeFormula(candidate: Candidate): boolean {
  const { opener, body } = candidate;
  if (opener === "$") return !/^\s/.test(body) && TEX_SIGN.test(body);
  return /^ *\n?.*$/.test(body) || mayHaveItsLines(candidate);
}

/** In a list or a quote, each line repeats the margin of the first. */
function withoutMargins(written: string, before: string): string {
  const margin = /^[ \t>]*/.exec(before)?.[0] ?? "";
  if (!margin) return written;
  const repeated = new RegExp(`(?<=\\n)(?:${margin}|${margin.trimEnd()})`, "g");
  return written.replace(repeated, ({ length }) => MARGIN.repeat(length));
}
