import type { Message } from "../api/types";
import { t } from "../i18n";
import { number } from "../i18n/format";
import { report } from "../state/alerts";
import { IconButton } from "../ui/Button";
import type { Thread } from "./thread";

export interface MessageProps {
  message: Message;
  thread: Thread;
}

export function Variants({ message: { id, variants }, thread }: MessageProps) {
  if (variants.length < 2) return null;
  const at = variants.indexOf(id);
  // A disabled button would drop the focus on reaching either end.
  const toward = (other?: string) => {
    const possible = other && !thread.busy.value;
    return {
      "aria-disabled": !possible,
      onClick: () => possible && thread.transcript.chooseVariant(other).catch(report),
    };
  };
  return (
    <span class="variants">
      <IconButton icon="back" label={t().chat.previous} {...toward(variants[at - 1])} />
      {t().chat.variant(number(at + 1), number(variants.length))}
      <IconButton icon="forward" label={t().chat.next} {...toward(variants[at + 1])} />
    </span>
  );
}
