const SAMPLE = 1_000;
const CODE = /```[\s\S]*?(```|$)|`[^`]*`|https?:\S+/g;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}]/u;

/**
 * The direction of a text's prose. `dir="auto"` goes by the first letter, and so turns round a
 * Persian sentence that starts with an English name.
 */
export function direction(text: string): "ltr" | "rtl" | undefined {
  const words = text
    .slice(0, SAMPLE)
    .replace(CODE, " ")
    .match(/\p{L}+/gu);
  if (!words) return undefined;
  // Persian prose borrows Latin terms far more than the reverse, so it needs no majority.
  const share = words.filter((word) => RIGHT_TO_LEFT.test(word)).length / words.length;
  return share >= 0.4 ? "rtl" : "ltr";
}
