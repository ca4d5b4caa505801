import { stored } from "../state/storage";
import { en, type Words } from "./en";
import { fa } from "./fa";

export const LANGUAGES = { en, fa };
export type Language = keyof typeof LANGUAGES;

export const language = stored<Language>(
  "language",
  navigator.language.startsWith("fa") ? "fa" : "en",
);

/** The interface's words. A component that calls this follows a change of language. */
export function t(): Words {
  return LANGUAGES[language.value] ?? en;
}
