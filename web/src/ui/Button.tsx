import type { ComponentProps } from "preact";
import { useState } from "preact/hooks";
import { t } from "../i18n";
import { copy } from "./clipboard";
import { Icon, type IconName } from "./Icon";

type IconButtonProps = ComponentProps<"button"> & { icon: IconName; label: string };

export function IconButton({ icon, label, ...rest }: IconButtonProps) {
  return (
    <button type="button" class="icon-button" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}

export function AddButton({ label, onClick }: { label: string; onClick: () => void }) {
  return (
    <button type="button" class="button primary" onClick={onClick}>
      <Icon name="add" />
      {label}
    </button>
  );
}

export function CopyButton({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  return (
    <IconButton
      icon={copied ? "check" : "copy"}
      label={copied ? t().copied : t().copy}
      onClick={() => copy(text, setCopied)}
    />
  );
}
