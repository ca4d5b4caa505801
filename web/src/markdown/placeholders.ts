// A placeholder stands for one ASCII character that the Markdown parser must not act on. It is half
// of a surrogate pair, which neither UTF-8 nor an HTML entity can express, so no answer can forge
// one. It is as long as its character, so offsets are the same with and without it.

const HIDDEN = 0xdc00;
const FORMULA_START = 0xdd00;
const UNFINISHED_START = 0xdd80;
const FORMULA_END = 0xde00;
/** Stands for the indent or quote mark before a formula's later lines, and is revealed as nothing. */
export const MARGIN = "\udf00";

/** A citation is `[n]` with its digits hidden. No other digit is ever hidden. */
export const CITATION = /\[[\udc30-\udc39]+\]/u;
export const FORMULA = /[\udd00-\udd7f][^\ude00-\ude7f]*[\ude00-\ude7f]/u;
/** It runs to the end of the text, or in HTML to the next tag. */
export const UNFINISHED_FORMULA = /[\udd80-\uddff][^<]*/u;

function shift(base: number, character: string): string {
  return String.fromCharCode(base + character.charCodeAt(0));
}

/** Hides the characters that match, which are by default all ASCII punctuation and white space. */
export function hide(text: string, characters = /[\t\n -/:-@[-`{-~]/g): string {
  return text.replace(characters, (character) => shift(HIDDEN, character));
}

export function asCitation(marker: string): string {
  return hide(marker, /\d/g);
}

/** `written` includes its delimiters. */
export function asFormula(written: string): string {
  const start = shift(FORMULA_START, written.slice(0, 1));
  const end = shift(FORMULA_END, written.slice(-1));
  return start + hide(written.slice(1, -1)) + end;
}

export function asUnfinishedFormula(written: string): string {
  return shift(UNFINISHED_START, written.slice(0, 1)) + hide(written.slice(1));
}

export function reveal(text: string, encode = (character: string) => character): string {
  return text.replace(/[\udc00-\udfff]/gu, (placeholder) =>
    placeholder === MARGIN ? "" : encode(String.fromCharCode(placeholder.charCodeAt(0) & 0x7f)),
  );
}
