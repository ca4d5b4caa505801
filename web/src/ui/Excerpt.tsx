import { direction } from "../i18n/direction";

const WORD = /([\p{L}\p{M}\p{N}]+)/u;
/** The marks of Markdown that most clutter a few lines of it. */
const MARKUP = /\*\*(.+?)\*\*|^#+ /gm;

/** A few lines of found text, in which the words that begin like one of the query's are marked. */
export function Excerpt({ text, query }: { text: string; query: string }) {
  const sought = query
    .toLowerCase()
    .split(WORD)
    .filter((word, at) => at % 2 && word.length > 1);
  const matches = (word: string) => sought.some((start) => word.toLowerCase().startsWith(start));
  return (
    <p class="excerpt" dir={direction(text)}>
      {text
        .replace(MARKUP, "$1")
        .split(WORD)
        .map((part, at) => (matches(part) ? <mark key={at}>{part}</mark> : part))}
    </p>
  );
}
