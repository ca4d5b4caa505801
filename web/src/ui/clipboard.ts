import { Failure } from "../api/http";
import { t } from "../i18n";
import { report } from "../state/alerts";

const CONFIRMATION = 1_500;

/** Copies `text`, and turns `confirm` on for a moment if that worked. */
export async function copy(text: string, confirm: (copied: boolean) => void) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    return report(new Failure(t().problems.clipboard));
  }
  confirm(true);
  setTimeout(() => confirm(false), CONFIRMATION);
}
