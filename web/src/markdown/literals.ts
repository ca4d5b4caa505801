// Hides the characters that Markdown would swallow, where a model plainly meant them as text.
import { hide } from "./placeholders";

/** From a drive's letter, on through folders whose names have a few spaces. */
const DRIVE_PATH = /\b[a-z]:(?!\\\\)(?:\\[^\s\\]*(?: [^\s\\]+){0,3}(?=\\))*\\\S*/gi;
const WORD_WITH_BACKSLASH = /(?<!\S)[^\s\\]*\\\S*/g;
/** Before a pipe or a backtick it may be holding a table or a code span together. */
const BACKSLASH = /\\(?![|`])/g;

const DUNDER = /(?<![\p{L}\p{N}_\\])__([a-z][a-z\d]*(?:_[a-z\d]+)*)__(?![\p{L}\p{N}_])/giu;
const DUNDER_NAME =
  /_|^(add|all|bool|call|class|contains|del|dict|doc|enter|eq|exit|file|future|[gs]et(attr|item)|hash|init|iter|len|lt|main|name|new|next|proto|pycache|repr|slots|str|tests|version)$/i;

const ENDS_OPERAND = /[\p{L}\p{M}\p{N}\p{Cs})\]}]$/u;
const STARTS_OPERAND = /^[\p{L}\p{N}\p{Cs}([{]/u;
const CJK = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}]/u;
/** As in `COUNT(*)`, and between the slashes or before the extension of a file pattern. */
const WILDCARD = /(?<=[([{])\*+(?=[)\]}])|(?<=\/)\*+(?=\/|\.[a-z{])|(?<!\S)\*\.\*(?!\*)/gi;

const SUBSCRIPTS = /(?<=[a-z\d])(?:\[\w+\])+(?!\()/gi;

export function hideLiterals(text: string): string {
  const plain = text
    .replace(DRIVE_PATH, (path) => hide(path, BACKSLASH))
    .replace(WORD_WITH_BACKSLASH, (word) => (isUnescaped(word) ? hide(word, BACKSLASH) : word))
    .replace(DUNDER, hideDunder)
    .replace(WILDCARD, (stars) => hide(stars));
  return hideOperators(plain).replace(SUBSCRIPTS, (indexes) => hide(indexes, /[[\]]/g));
}

/** Whoever leaves a backslash before a letter, as in a path or a pattern, is escaping none of them. */
function isUnescaped(word: string): boolean {
  const host = /^[^\w\\]*\\\\[\w.?](?!.*\\\\)/.test(word);
  return host || /\\[\p{L}\p{N}]/u.test(word.replaceAll("\\\\", ""));
}

/** `__word__` is bold, unless the word is a well-known name or is used as one. */
function hideDunder(written: string, name: string, at: number, text: string): string {
  const before = text.slice(Math.max(0, at - 2), at);
  const after = text.slice(at + written.length, at + written.length + 2);
  const used = /[\w)]\.$|\/$/.test(before) || /^(\.\w|[(/])/.test(after);
  return used || DUNDER_NAME.test(name) ? hide(written) : written;
}

/** Stars between two operands multiply. CJK has no spaces, so its emphasis looks just the same. */
function hideOperators(text: string): string {
  /** Where the emphasis that is open on this line starts, by its stars. */
  const open = new Map<string, number>();
  return text.replace(/\n|\*+/g, (stars, at: number) => {
    if (stars === "\n") {
      open.clear();
      return stars;
    }
    const end = at + stars.length;
    const before = [...text.slice(Math.max(0, at - 2), at)].at(-1) ?? " ";
    const after = text.slice(end, end + 6);
    const [next = " "] = after;
    const start = open.get(stars);
    const between = ENDS_OPERAND.test(before) && STARTS_OPERAND.test(next);
    if (between && !CJK.test(before + next)) {
      if (start === undefined || !closes(stars, text.slice(start, at), after)) return hide(stars);
    }
    if (start !== undefined && before.trim()) open.delete(stars);
    else if (next.trim()) open.set(stars, end);
    return stars;
  });
}

/** Emphasis may end at a citation. Bold may also end at a bracket, or within a word. */
function closes(stars: string, emphasised: string, after: string): boolean {
  if (/^\[[\d\p{Cs}]+\]/u.test(after)) return true;
  if (stars === "*") return false;
  return /^[([]/.test(after) || (/^\p{L}/u.test(after) && /^[\p{L}\p{M} ]+$/u.test(emphasised));
}
