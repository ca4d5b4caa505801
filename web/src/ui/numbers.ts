import { Failure } from "../api/http";
import { t } from "../i18n";
import { number } from "../i18n/format";

/**
 * For an `<input>` that takes a number. With `type="number"` a browser drops what it does not
 * understand as it is typed, so that "0,5" becomes 5 and Persian digits become a blank.
 */
export const NUMERIC = { inputMode: "decimal", dir: "ltr", autocomplete: "off" } as const;

const DECIMAL = /^(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

interface Rule {
  /** The field's name in a refusal. */
  label: string;
  whole?: boolean;
  min?: number;
  max?: number;
}

/** A blank is `null`, which the API reads as "the default". Anything else must be a number. */
export function optionalNumber(text: string, rule: Rule): number | null {
  return text.trim() === "" ? null : requiredNumber(text, rule);
}

export function requiredNumber(text: string, rule: Rule): number {
  const { label, whole, min = 0, max } = rule;
  const words = t().problems;
  const written = withLatinDigits(text.trim());
  const value = DECIMAL.test(written) ? Number(written) : Number.NaN;
  const wellFormed = whole ? Number.isInteger(value) : Number.isFinite(value);
  if (wellFormed && value >= min && value <= (max ?? value)) return value;
  const range =
    max === undefined ? words.atLeast(number(min)) : words.between(number(min), number(max));
  throw new Failure({
    message: written === "" ? words.blank(label) : words.invalid(label),
    fix: whole ? words.enterWhole(range) : words.enterAmount(range),
  });
}

/** The Arabic and the Persian digits each begin at a multiple of 16. */
function withLatinDigits(text: string): string {
  return text
    .replace(/[\u0660-\u0669\u06f0-\u06f9]/g, (digit) => String(digit.charCodeAt(0) % 16))
    .replace("\u066b", ".");
}
