import { LANGUAGES, type Language, language, t } from "../i18n";
import { Select } from "./Select";

const NAMES = Object.fromEntries(
  Object.entries(LANGUAGES).map(([code, words]) => [code, words.name]),
) as Record<Language, string>;

export function LanguagePicker({ compact }: { compact?: boolean }) {
  return (
    <Select
      compact={compact}
      label={t().settings.language}
      value={language.value}
      options={NAMES}
      onChange={(next) => {
        language.value = next;
      }}
    />
  );
}
